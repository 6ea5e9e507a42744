#include "collector/live/messages.h"

#include "lib/base/reserve.h"
#include "lib/profile/view_json.h"
#include "lib/profile/view_text.h"

GBytes *message_head(const char *op, const char *id)
{
    g_autoptr(json_t) head = json_pack("{s:s, s:s}", "op", op, "id", id);
    char *text = json_to_text(head);
    size_t length = strlen(text);
    text[length - 1] = ',';
    return g_bytes_new_take(text, length);
}

/* All of an object but its opening brace. */
static GBytes *body_of(Sink *sink)
{
    g_autoptr(GBytes) whole = sink_steal_bytes(sink);
    return g_bytes_new_from_bytes(whole, 1, g_bytes_get_size(whole) - 1);
}

GBytes *message_body(const json_t *members)
{
    Sink sink = sink_new(NULL, NULL);
    json_write(&sink, members);
    return body_of(&sink);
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

/* It keeps its text, and lets that go once memory is refused. */
static bool has_room(Sink *sink, size_t round)
{
    if (memory_check(round, NULL))
        return true;
    g_string_truncate(sink->text, 1);
    return false;
}

static void write_number(Sink *sink, size_t place, json_int_t number)
{
    if (!has_room(sink, place))
        return;
    if (place)
        g_string_append_c(sink->text, ',');
    json_write_integer(sink, number);
}

/* The summary, and the frames and nodes from the given ones on. The object of nodes is left open.
 */
static Sink tree_since(const Feed *feed, PublishedSize first)
{
    g_autoptr(Profile) profile = describe(feed);
    g_autoptr(json_t) summary = json_pack(
        "{s:s, s:s, s:I, s:o, s:o, s:o}", "type", profile->type.name, "unit", profile->type.unit,
        "total", (json_int_t)sliding_total(feed->sliding), "from", time_json(feed->from), "to",
        time_json(feed->to), "warnings", texts_json(profile->warnings));
    Sink sink = sink_new(NULL, NULL);
    json_write_open(&sink, summary);

    const LiveTree *tree = feed->tree;
    g_string_append(sink.text, ",\"frames\":[");
    for (uint32_t site = first.sites; site < tree->size.sites && has_room(&sink, site); site++) {
        g_string_append(sink.text, site > first.sites ? "," : "");
        json_write_new(&sink, site_json(&site_tree_sites(tree->published, NULL)[site]));
    }
    const SiteNode *nodes = site_tree_nodes(tree->published, NULL);
    g_string_append(sink.text, "],\"nodes\":{\"parent\":[");
    for (uint32_t node = first.nodes; node < tree->size.nodes; node++)
        write_number(&sink, node - first.nodes, node ? (json_int_t)nodes[node].parent : -1);
    g_string_append(sink.text, "],\"frame\":[");
    for (uint32_t node = first.nodes; node < tree->size.nodes; node++)
        write_number(&sink, node - first.nodes, nodes[node].site);
    g_string_append_c(sink.text, ']');
    return sink;
}

GBytes *message_snapshot(const Feed *feed)
{
    const LiveTree *tree = feed->tree;
    g_autofree int64_t *sums = g_new0(int64_t, tree->size.nodes);
    for (StackId stack = 0; stack < feed->size.stacks; stack++)
        sums[site_map_stack(tree->nodes, stack)] += sliding_sum(feed->sliding, stack);

    Sink sink = tree_since(feed, (PublishedSize){0});
    g_string_append(sink.text, ",\"self\":[");
    for (uint32_t node = 0; node < tree->size.nodes; node++)
        write_number(&sink, node, sums[node]);
    const SiteNode *nodes = site_tree_nodes(tree->published, NULL);
    for (uint32_t node = tree->size.nodes - 1; node > 0; node--)
        sums[nodes[node].parent] += sums[node];
    g_string_append(sink.text, "],\"total\":[");
    for (uint32_t node = 0; node < tree->size.nodes; node++)
        write_number(&sink, node, sums[node]);
    g_string_append(sink.text, "]}}");
    return body_of(&sink);
}

GBytes *message_delta(const Feed *feed)
{
    const Sample *changes = (const Sample *)feed->changes->data;
    Sink sink = tree_since(feed, feed->tree->before);
    g_string_append(sink.text, "},\"changes\":{\"node\":[");
    for (unsigned i = 0; i < feed->changes->len; i++)
        write_number(&sink, i, site_map_stack(feed->tree->nodes, changes[i].stack));
    g_string_append(sink.text, "],\"self\":[");
    for (unsigned i = 0; i < feed->changes->len; i++)
        write_number(&sink, i, changes[i].value);
    g_string_append(sink.text, "]}}");
    return body_of(&sink);
}

GBytes *message_view(const Feed *feed, const View *view)
{
    g_autoptr(Profile) profile = describe(feed);
    for (StackId node = 0; node < feed->size.stacks; node++)
        if (sliding_sum(feed->sliding, node))
            profile_add(profile, node, NO_LABELS, sliding_sum(feed->sliding, node));
    g_autoptr(json_t) summary = profile_summary_json(profile);
    json_object_del(summary, "pod_seconds");
    Sink whole = sink_new(NULL, NULL);
    g_auto(Sink) sink = sink_new(sink_take_reserving, whole.text);
    view_write(&sink, view, summary, g_steal_pointer(&profile));
    if (!sink_flush(&sink))
        g_string_assign(whole.text, "{");
    return body_of(&whole);
}
