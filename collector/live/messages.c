#include "collector/live/messages.h"

#include "lib/profile/view_json.h"

GBytes *message_head(const char *op, const char *id)
{
    g_autoptr(json_t) head = json_pack("{s:s, s:s}", "op", op, "id", id);
    char *text = json_to_text(head);
    size_t length = strlen(text);
    text[length - 1] = ',';
    return g_bytes_new_take(text, length);
}

GBytes *message_body(const json_t *members)
{
    char *text = json_to_text(members);
    return g_bytes_new_with_free_func(text + 1, strlen(text + 1), g_free, text);
}

/* The feed's type, range and warnings, with no samples. */
static Profile *describe(const Feed *feed)
{
    const Topic *topic = feed->topic;
    ProfileType type = {topic->type.name, feed->unit ? feed->unit : topic->type.unit,
                        topic->type.kind};
    Profile *profile = profile_new(type, feed->tree->table);
    profile->from = feed->from;
    profile->to = feed->to;

    g_autoptr(GList) notices =
        g_list_sort(g_hash_table_get_keys(feed->notices), (GCompareFunc)strcmp);
    for (const GList *notice = notices; notice; notice = notice->next)
        profile_warn(profile, "%s", (char *)notice->data);
    if (!sliding_total(feed->sliding)) {
        g_autofree char *selector = selector_to_string(topic->selector);
        g_autofree char *window = duration_format(topic->window);
        profile_warn(profile, "no %s samples for %s in the last %s", type.name, selector, window);
    }
    return profile;
}

/* The summary, and the frames and nodes from the given ones on. */
static json_t *tree_since(const Feed *feed, PublishedSize first)
{
    g_autoptr(Profile) profile = describe(feed);
    json_t *message =
        json_pack("{s:s, s:s, s:I, s:o, s:o, s:o, s:{}}", "type", profile->type.name, "unit",
                  profile->type.unit, "total", (json_int_t)sliding_total(feed->sliding), "from",
                  time_json(feed->from), "to", time_json(feed->to), "warnings",
                  texts_json(profile->warnings), "nodes");

    const LiveTree *tree = feed->tree;
    json_t *sites = json_add_array(message, "frames");
    for (uint32_t site = first.sites; site < tree->size.sites; site++)
        json_array_append_new(sites, site_json(&site_tree_sites(tree->published, NULL)[site]));
    json_t *parents = json_add_array(json_object_get(message, "nodes"), "parent");
    json_t *frames = json_add_array(json_object_get(message, "nodes"), "frame");
    const SiteNode *nodes = site_tree_nodes(tree->published, NULL);
    for (uint32_t node = first.nodes; node < tree->size.nodes; node++) {
        json_array_append_new(parents, json_integer(node ? (json_int_t)nodes[node].parent : -1));
        json_array_append_new(frames, json_integer(nodes[node].site));
    }
    return message;
}

GBytes *message_snapshot(const Feed *feed)
{
    const LiveTree *tree = feed->tree;
    g_autofree int64_t *own = g_new0(int64_t, tree->size.nodes);
    for (StackId stack = 0; stack < feed->size.stacks; stack++)
        own[site_map_stack(tree->nodes, stack)] += sliding_sum(feed->sliding, stack);
    const SiteNode *nodes = site_tree_nodes(tree->published, NULL);
    g_autofree int64_t *sums = g_memdup2(own, tree->size.nodes * sizeof *own);
    for (uint32_t node = tree->size.nodes - 1; node > 0; node--)
        sums[nodes[node].parent] += sums[node];

    g_autoptr(json_t) message = tree_since(feed, (PublishedSize){0});
    json_t *selves = json_add_array(json_object_get(message, "nodes"), "self");
    json_t *totals = json_add_array(json_object_get(message, "nodes"), "total");
    for (uint32_t node = 0; node < tree->size.nodes; node++) {
        json_array_append_new(selves, json_integer(own[node]));
        json_array_append_new(totals, json_integer(sums[node]));
    }
    return message_body(message);
}

GBytes *message_delta(const Feed *feed)
{
    g_autoptr(json_t) message = tree_since(feed, feed->tree->before);
    json_t *changes = json_object();
    json_object_set_new(message, "changes", changes);
    json_t *nodes = json_add_array(changes, "node"), *selves = json_add_array(changes, "self");
    for (unsigned i = 0; i < feed->changes->len; i++) {
        Sample change = g_array_index(feed->changes, Sample, i);
        json_array_append_new(nodes, json_integer(site_map_stack(feed->tree->nodes, change.stack)));
        json_array_append_new(selves, json_integer(change.value));
    }
    return message_body(message);
}

GBytes *message_view(const Feed *feed, const View *view)
{
    g_autoptr(Profile) profile = describe(feed);
    for (StackId node = 0; node < feed->size.stacks; node++)
        if (sliding_sum(feed->sliding, node))
            profile_add(profile, node, NO_LABELS, sliding_sum(feed->sliding, node));
    g_autoptr(json_t) message = view_json(view, profile);
    json_object_del(message, "pod_seconds");
    return message_body(message);
}
