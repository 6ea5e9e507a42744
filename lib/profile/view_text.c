#include "lib/profile/view_text.h"

#include <stddef.h>

#include "lib/profile/view_json.h"

static void put(Sink *sink, const char *text)
{
    g_string_append(sink->text, text);
}

static void put_value(Sink *sink, int64_t value, Denominator denominator)
{
    if (denominator == 1)
        json_write_integer(sink, value);
    else
        json_write_new(sink, value_json(value, denominator));
}

/* Leaves the object open. */
static void put_site(Sink *sink, const Site *site, int64_t self, int64_t total,
                     Denominator denominator)
{
    g_autoptr(json_t) object = site_json(site);
    json_write_open(sink, object);
    put(sink, ",\"self\":");
    put_value(sink, self, denominator);
    put(sink, ",\"total\":");
    put_value(sink, total, denominator);
}

void top_write(Sink *sink, const Top *top, const char *unit, uint32_t limit)
{
    Denominator denominator = denominator_of(unit);
    put(sink, ",\"functions\":[");
    for (uint32_t i = 0; i < top->count && (!limit || i < limit) && sink_flow(sink); i++) {
        put(sink, i ? "," : "");
        put_site(sink, top->rows[i].site, top->rows[i].self, top->rows[i].total, denominator);
        put(sink, "}");
    }
    put(sink, "]");
}

void tree_write(Sink *sink, const CallTree *tree, const char *unit)
{
    Denominator denominator = denominator_of(unit);
    put(sink, ",\"root\":");
    for (uint32_t id = 0; id < tree->count && sink_flow(sink); id++) {
        NodeValue value = tree->values[id];
        put_site(sink, &tree->sites[tree->nodes[id].site], value.self, value.total, denominator);
        put(sink, ",\"folded\":");
        put_value(sink, value.folded, denominator);
        put(sink, ",\"children\":[");

        bool last = id + 1 == tree->count;
        uint32_t depth = tree->nodes[id].depth, next = last ? 0 : tree->nodes[id + 1].depth;
        for (uint32_t level = next; level <= depth; level++)
            put(sink, "]}");
        put(sink, !last && next <= depth ? "," : "");
    }
}

static void put_value_columns(Sink *sink, const char *prefix, const NodeValue *values,
                              uint32_t count, const char *unit)
{
    static const struct {
        const char *name;
        size_t offset;
    } COLUMNS[] = {{"self", offsetof(NodeValue, self)},
                   {"total", offsetof(NodeValue, total)},
                   {"folded", offsetof(NodeValue, folded)}};
    Denominator denominator = denominator_of(unit);
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMNS); i++) {
        g_string_append_printf(sink->text, ",\"%s%s\":[", prefix, COLUMNS[i].name);
        for (uint32_t id = 0; id < count && sink_flow(sink); id++) {
            if (id)
                g_string_append_c(sink->text, ',');
            put_value(sink, *(const int64_t *)((const char *)&values[id] + COLUMNS[i].offset),
                      denominator);
        }
        put(sink, "]");
    }
}

void flamegraph_write(Sink *sink, const CallTree *tree, const char *unit, const char *base_unit)
{
    g_autofree uint32_t *numbers = g_new0(uint32_t, tree->site_count); /* counting from 1 */
    put(sink, ",\"frames\":[");
    for (uint32_t id = 0, used = 0; id < tree->count && sink_flow(sink); id++) {
        uint32_t site = tree->nodes[id].site;
        if (numbers[site])
            continue;
        put(sink, used ? "," : "");
        json_write_new(sink, site_json(&tree->sites[site]));
        numbers[site] = ++used;
    }

    put(sink, "],\"nodes\":{\"parent\":[-1");
    for (uint32_t id = 1; id < tree->count && sink_flow(sink); id++) {
        g_string_append_c(sink->text, ',');
        json_write_integer(sink, tree->nodes[id].parent);
    }
    put(sink, "],\"frame\":[0");
    for (uint32_t id = 1; id < tree->count && sink_flow(sink); id++) {
        g_string_append_c(sink->text, ',');
        json_write_integer(sink, numbers[tree->nodes[id].site] - 1);
    }
    put(sink, "]");
    put_value_columns(sink, "", tree->values, tree->count, unit);
    if (tree->base)
        put_value_columns(sink, "base_", tree->base, tree->count, base_unit);
    put(sink, "}");
}

void diff_write(Sink *sink, const Diff *diff, uint32_t limit, const CallTree *tree)
{
    put(sink, ",\"functions\":[");
    for (uint32_t i = 0; i < diff->count && (!limit || i < limit) && sink_flow(sink); i++) {
        put(sink, i ? "," : "");
        json_write_new(sink, diff_row_json(&diff->rows[i]));
    }
    put(sink, "]");
    if (tree)
        flamegraph_write(sink, tree, diff->profile->type.unit, diff->base->type.unit);
}
