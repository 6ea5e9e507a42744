#include "cli/diagnose/agent_template.h"

#include "lib/base/error.h"
#include "lib/base/yaml.h"
#include "lib/kube/label_selector.h"
#include "lib/kube/target.h"

#define FIRST_MINOR_WITH_APPARMOR_FIELD 30
#define APPARMOR_ANNOTATION "container.apparmor.security.beta.kubernetes.io/" AGENT_CONTAINER

/* The DaemonSet in manifests/kiln.yaml. */
static const char CHART_DAEMON_SET[] =
#include "agent_daemon_set.inc"
    ;

json_t *agent_template_container(const json_t *template)
{
    return json_find(json_at(template, "spec.containers"), "name", AGENT_CONTAINER);
}

/* YAML gives numbers as strings. These are all that a probe's pod takes over. */
static void restore_numbers(json_t *value)
{
    const char *const names[] = {"runAsUser", "runAsGroup", "fsGroup", "tolerationSeconds", NULL};
    size_t index;
    const char *name;
    json_t *member;
    json_array_foreach (value, index, member)
        restore_numbers(member);
    json_object_foreach (value, name, member) {
        gint64 number = 0;
        if (json_is_string(member) && g_strv_contains(names, name) &&
            g_ascii_string_to_signed(json_string_value(member), 10, 0, G_MAXINT64, &number, NULL))
            json_object_set_new(value, name, json_integer(number));
        else
            restore_numbers(member);
    }
}

json_t *agent_template_from_manifests(const char *text, GError **error)
{
    g_auto(GStrv) documents = g_strsplit(text, "\n---", -1);
    for (char **document = documents; *document; document++) {
        g_autoptr(json_t) object = yaml_to_json(*document, strlen(*document), error);
        if (!object)
            return NULL;
        json_t *template = json_at(object, "spec.template");
        if (g_strcmp0(json_string_at(object, "kind"), "DaemonSet") == 0 &&
            g_strcmp0(json_string_at(object, "metadata.name"), AGENT_NAME) == 0 &&
            agent_template_container(template)) {
            restore_numbers(json_at(template, "spec"));
            return json_incref(template);
        }
    }
    fail_with(error, KILN_ERROR_USAGE,
              "it has no DaemonSet " AGENT_NAME "; give it what `helm template` prints");
    return NULL;
}

json_t *agent_template_of_chart(unsigned minor)
{
    json_t *template = agent_template_from_manifests(CHART_DAEMON_SET, NULL);
    if (minor < FIRST_MINOR_WITH_APPARMOR_FIELD) {
        json_object_del(json_at(agent_template_container(template), "securityContext"),
                        "appArmorProfile");
        json_object_set_new(json_at(template, "metadata"), "annotations",
                            json_pack("{ss}", APPARMOR_ANNOTATION, "unconfined"));
    }
    return template;
}

/* A term that cannot be read counts as met, so that the node is tried. */
static bool meets_affinity(const json_t *template, char *const *labels)
{
    const json_t *terms = json_at(template, "spec.affinity.nodeAffinity."
                                            "requiredDuringSchedulingIgnoredDuringExecution."
                                            "nodeSelectorTerms");
    size_t index;
    const json_t *term;
    json_array_foreach (terms, index, term) {
        g_autoptr(LabelSelector) selector = label_selector_from_json(term, NULL);
        if (!selector || label_selector_matches(selector, labels))
            return true;
    }
    return !json_array_size(terms);
}

static bool is_blank_or_as_in(const json_t *toleration, const json_t *taint, const char *name)
{
    const char *own = json_string_at(toleration, name);
    return !own || !*own || g_strcmp0(own, json_string_at(taint, name)) == 0;
}

static bool tolerates(const json_t *template, const json_t *taint)
{
    /* A DaemonSet puts up with a node's passing troubles. */
    if (g_strcmp0(json_string_at(taint, "effect"), "PreferNoSchedule") == 0 ||
        g_str_has_prefix(json_string_at(taint, "key") ?: "", "node.kubernetes.io/"))
        return true;
    size_t index;
    const json_t *toleration;
    json_array_foreach (json_at(template, "spec.tolerations"), index, toleration)
        if (is_blank_or_as_in(toleration, taint, "key") &&
            is_blank_or_as_in(toleration, taint, "effect") &&
            (g_strcmp0(json_string_at(toleration, "operator"), "Exists") == 0 ||
             g_str_equal(json_string_at(toleration, "value") ?: "",
                         json_string_at(taint, "value") ?: "")))
            return true;
    return false;
}

bool agent_template_fits(const json_t *template, const json_t *node)
{
    size_t index;
    const json_t *taint;
    json_array_foreach (json_at(node, "spec.taints"), index, taint)
        if (!tolerates(template, taint))
            return false;
    g_autofree char **labels = kube_labels_from_json(json_at(node, "metadata.labels"));
    g_autoptr(LabelSelector) selector =
        label_selector_from_map(json_at(template, "spec.nodeSelector"));
    return label_selector_matches(selector, labels) && meets_affinity(template, labels);
}

static json_t *copy_members(const json_t *object, const char *const *names)
{
    json_t *copy = json_object();
    for (; *names; names++)
        json_object_set_new(copy, *names, json_deep_copy(json_object_get(object, *names)));
    return copy;
}

/* The items that have either member. */
static json_t *items_with(const json_t *array, const char *first, const char *second)
{
    json_t *items = json_array(), *item;
    size_t index;
    json_array_foreach (array, index, item)
        if (json_at(item, first) || json_at(item, second))
            json_array_append(items, item);
    return items;
}

static json_t *mounts_of(const json_t *container, const json_t *volumes)
{
    json_t *mounts = json_array(), *mount, *volume;
    size_t index, other;
    json_array_foreach (json_at(container, "volumeMounts"), index, mount)
        json_array_foreach (volumes, other, volume)
            if (json_equal(json_at(mount, "name"), json_at(volume, "name")))
                json_array_append(mounts, mount);
    return mounts;
}

static json_t *probe_container(const json_t *agent, const json_t *volumes)
{
    json_t *container =
        copy_members(agent, (const char *[]){"name", "image", "imagePullPolicy", "command",
                                             "securityContext", "terminationMessagePolicy", NULL});
    json_t *arguments = json_add_array(container, "args");
    json_array_extend(arguments, json_at(agent, "args"));
    json_array_append_new(arguments, json_string("--probe"));
    /* It asks for nothing, so that a full node takes it. */
    json_object_update_new(
        container,
        json_pack("{so so s{sO* s{ss ss}}}", "env",
                  items_with(json_at(agent, "env"), "value", "valueFrom.fieldRef"), "volumeMounts",
                  mounts_of(agent, volumes), "resources", "limits",
                  json_at(agent, "resources.limits"), "requests", "cpu", "0", "memory", "0"));
    return container;
}

static json_t *probe_metadata(const json_t *template)
{
    json_t *metadata = json_pack("{ss s{ss} s{ss}}", "generateName", "kiln-check-", "labels",
                                 "app.kubernetes.io/component", "check", "annotations",
                                 PROFILE_ANNOTATION, "false");
    json_object_update_missing(json_at(metadata, "labels"), json_at(template, "metadata.labels"));
    json_object_update_missing(json_at(metadata, "annotations"),
                               json_at(template, "metadata.annotations"));
    return metadata;
}

json_t *agent_template_probe_pod(const json_t *template, const char *node, bool keep_account,
                                 unsigned seconds)
{
    const json_t *own = json_at(template, "spec");
    json_t *spec =
        copy_members(own, (const char *[]){"hostPID", "hostNetwork", "hostUsers", "securityContext",
                                           "runtimeClassName", "tolerations", "imagePullSecrets",
                                           "enableServiceLinks",
                                           keep_account ? "serviceAccountName" : NULL, NULL});
    json_t *volumes = items_with(json_at(own, "volumes"), "hostPath", "emptyDir");
    json_t *container = probe_container(agent_template_container(template), volumes);
    json_object_update_new(spec, json_pack("{ss ss sb si si so s[o]}", "nodeName", node,
                                           "restartPolicy", "Never", "automountServiceAccountToken",
                                           false, "activeDeadlineSeconds", (int)seconds,
                                           "terminationGracePeriodSeconds", 1, "volumes", volumes,
                                           "containers", container));
    return json_pack("{ss ss so so}", "apiVersion", "v1", "kind", "Pod", "metadata",
                     probe_metadata(template), "spec", spec);
}
