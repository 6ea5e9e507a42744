#include "lib/base/text.h"
#include "lib/formats/bpftrace.h"
#include "lib/formats/dtrace.h"
#include "lib/formats/folded.h"
#include "lib/formats/folded_survey.h"
#include "lib/formats/foreign.h"
#include "lib/formats/perf_script.h"
#include "lib/profile/call_tree.h"
#include "lib/profile/units.h"

/* With `guarded`, a ";" on each side of a stack tells it from any other text. */
static GBytes *write_lines(const CallTree *tree, const char *unit, bool guarded)
{
    g_auto(GStrv) names = g_new0(char *, tree->site_count + 1);
    for (uint32_t site = 0; site < tree->site_count; site++) {
        g_autofree char *text = site_to_string(&tree->sites[site]);
        names[site] = g_strdelimit(text_printable(text), ";", ':');
    }

    GString *out = g_string_new(NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    g_autofree size_t *path_lengths = g_new0(size_t, tree->count);
    for (uint32_t id = 0; id < tree->count; id++) {
        CallNode node = tree->nodes[id];
        g_string_truncate(path, path_lengths[node.parent]);
        if (id)
            g_string_append(g_string_append(path, node.parent ? ";" : ""), names[node.site]);
        path_lengths[id] = path->len;
        if (!tree->values[id].self)
            continue;
        /* A leading ";" keeps a root such as "#<lambda>" from reading as a comment. */
        if (guarded || g_str_has_prefix(path->str, "#") || g_str_has_prefix(path->str, "//"))
            g_string_append_c(out, ';');
        g_string_append(g_string_append_len(out, path->str, path->len), guarded ? "; " : " ");
        value_append_exact(out, tree->values[id].self, unit);
        g_string_append_c(out, '\n');
    }
    return g_string_free_to_bytes(out);
}

static bool reads_back(GBytes *bytes)
{
    FoldedSurvey survey = folded_survey(span_of_bytes(bytes), true);
    return survey.is_folded && survey.columns == 1 && !survey.others && !foreign_binary(bytes) &&
           !perf_script_recognize(bytes) && !bpftrace_recognize(bytes) && !dtrace_recognize(bytes);
}

GBytes *folded_encode(const Profile *profile, Granularity by)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    g_autoptr(GBytes) plain = write_lines(tree, profile->type.unit, false);
    return reads_back(plain) ? g_steal_pointer(&plain)
                             : write_lines(tree, profile->type.unit, true);
}
