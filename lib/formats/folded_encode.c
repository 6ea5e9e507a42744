#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "lib/formats/bpftrace.h"
#include "lib/formats/dtrace.h"
#include "lib/formats/folded.h"
#include "lib/formats/folded_survey.h"
#include "lib/formats/foreign.h"
#include "lib/formats/perf_script.h"
#include "lib/profile/call_tree.h"
#include "lib/profile/units.h"

/* Text is tried this much at a time, with some of what came before. */
#define TRIED_BYTES ((size_t)4 << 20)
#define OVERLAP_BYTES ((size_t)256 << 10)

static char **name_sites(const CallTree *tree)
{
    char **names = g_new0(char *, tree->site_count + 1);
    for (uint32_t site = 0; site < tree->site_count && memory_check(site, NULL); site++) {
        g_autofree char *text = site_to_string(&tree->sites[site]);
        names[site] = g_strdelimit(text_printable(text), ";", ':');
    }
    return names;
}

/* With `guarded`, a ";" on each side of a stack tells it from any other text. */
static void write_lines(Sink *sink, const CallTree *tree, char **names, const char *unit,
                        bool guarded)
{
    GString *out = sink->text;
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GArray) lengths =
        g_array_new(FALSE, TRUE, sizeof(size_t)); /* of the path, by depth */
    for (uint32_t id = 0; id < tree->count && sink_flow(sink); id++) {
        CallNode node = tree->nodes[id];
        if (node.depth >= lengths->len)
            g_array_set_size(lengths, node.depth + 1);
        if (id) {
            g_string_truncate(path, g_array_index(lengths, size_t, node.depth - 1));
            g_string_append(g_string_append(path, node.parent ? ";" : ""), names[node.site]);
        }
        g_array_index(lengths, size_t, node.depth) = path->len;
        if (!tree->values[id].self)
            continue;
        /* A leading ";" keeps a root such as "#<lambda>" from reading as a comment. */
        if (guarded || g_str_has_prefix(path->str, "#") || g_str_has_prefix(path->str, "//"))
            g_string_append_c(out, ';');
        g_string_append(g_string_append_len(out, path->str, path->len), guarded ? "; " : " ");
        value_append_exact(out, tree->values[id].self, unit);
        g_string_append_c(out, '\n');
    }
}

static bool reads_back(const GString *text)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text->str, text->len);
    FoldedSurvey survey = folded_survey(span_of_bytes(bytes), true);
    return survey.is_folded && survey.columns == 1 && !survey.others && !foreign_binary(bytes) &&
           !perf_script_recognize(bytes) && !bpftrace_recognize(bytes) && !dtrace_recognize(bytes);
}

typedef struct {
    GString *text;
    bool is_whole;
    Sink *reader;
} Trial;

/* It is given whole lines. */
static bool try_lines(void *data, const char *bytes, size_t length)
{
    Trial *trial = data;
    GString *text = trial->text;
    if (text->len >= TRIED_BYTES) {
        if (!reads_back(text) || !sink_flush(trial->reader))
            return false;
        const char *end = g_strrstr_len(text->str, (gssize)(text->len - OVERLAP_BYTES), "\n");
        g_string_erase(text, 0, end ? end + 1 - text->str : 0);
        trial->is_whole = false;
    }
    g_string_append_len(text, bytes, (gssize)length);
    return true;
}

void folded_write(Sink *sink, const Profile *profile, Granularity by)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    g_auto(GStrv) names = name_sites(tree);
    if (!memory_reserve(0, NULL))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    Trial trial = {text, true, sink};
    g_auto(Sink) tried = sink_new(try_lines, &trial);
    write_lines(&tried, tree, names, profile->type.unit, false);
    bool plain = sink_flush(&tried) && reads_back(text);
    if (plain && trial.is_whole)
        sink_write(sink, text->str, text->len);
    else
        write_lines(sink, tree, names, profile->type.unit, !plain);
}
