#include "cli/diagnose/probe_answer.h"

#include "cli/remote/answer.h"

static bool works(const json_t *feature)
{
    return json_is_true(json_at(feature, "works"));
}

/* The features that are lost for this cause or, with NULL, that work. */
static char *list_features(const json_t *features, const char *cause)
{
    GString *text = g_string_new(NULL);
    size_t index;
    const json_t *feature;
    json_array_foreach (features, index, feature)
        if (cause ? !works(feature) && g_str_equal(answer_text(feature, "cause"), cause)
                  : works(feature))
            g_string_append_printf(text, "%s%s", text->len ? ", " : "",
                                   answer_text(feature, "about"));
    return g_string_free(text, FALSE);
}

/* The first feature that is lost for a cause that `text` holds; with NULL, for any. */
static const json_t *first_loss(const json_t *features, const char *text)
{
    size_t index;
    const json_t *feature;
    json_array_foreach (features, index, feature)
        if (!works(feature) && (!text || strstr(text, answer_text(feature, "cause"))))
            return feature;
    return NULL;
}

static void add_hint(Checklist *list, const json_t *feature)
{
    if (*answer_text(feature, "hint"))
        checklist_fix(list, "%s", answer_text(feature, "hint"));
}

void probe_answer_explain(Checklist *list, const char *nodes, const json_t *answer)
{
    const json_t *features = json_at(answer, "features"), *item = first_loss(features, NULL);
    /* What the agent cannot do without comes first. */
    if (!json_is_true(json_at(answer, "ok"))) {
        checklist_add(list, VERDICT_FAIL, NODES_STEP, "%s: the agent cannot work: %s", nodes,
                      answer_text(item, "cause"));
        add_hint(list, item);
        return;
    }
    g_autofree char *working = list_features(features, NULL);
    checklist_add(list, item ? VERDICT_WARN : VERDICT_OK, NODES_STEP, "%s: these work: %s", nodes,
                  working);

    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index;
    json_array_foreach (features, index, item) {
        const char *cause = answer_text(item, "cause");
        if (works(item) || !g_hash_table_add(told, (char *)cause))
            continue;
        g_autofree char *lost = list_features(features, cause);
        checklist_add(list, VERDICT_WARN, NODES_STEP, "there, these do not: %s, as %s", lost,
                      cause);
        add_hint(list, item);
    }
    json_array_foreach (json_at(answer, "warnings"), index, item)
        if (json_is_string(item) && !first_loss(features, json_string_value(item)))
            checklist_add(list, VERDICT_WARN, NODES_STEP, "there, %s", json_string_value(item));
}
