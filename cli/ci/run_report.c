#include "cli/ci/run_report.h"

#include "cli/ci/runs.h"
#include "cli/frame/report.h"
#include "lib/profile/units.h"

#define MAX_PROCESS_SHEETS 20
#define MAX_PROCESSES_PRINTED 5

static const TreeOptions TREE = {.max_nodes = DEFAULT_MAX_NODES};

static bool has_process(const GPtrArray *parts, const char *name)
{
    for (unsigned i = 0; i < parts->len; i++)
        if (g_str_equal(labels_get(((Profile *)parts->pdata[i])->labels, "process"), name))
            return true;
    return false;
}

/* `note` follows each name. Those in `skipped`, which may be NULL, get no sheet. */
static void add_processes(HtmlReport *report, GString *line, const GPtrArray *parts,
                          const GPtrArray *skipped, const char *note)
{
    for (unsigned i = 0, shown = 0; i < parts->len && shown < MAX_PROCESS_SHEETS; i++) {
        const Profile *part = parts->pdata[i];
        const char *name = labels_get(part->labels, "process");
        if (!*name || (skipped && has_process(skipped, name)))
            continue;
        g_autofree char *total = value_format((double)profile_total(part), part->type.unit);
        g_autofree char *sheet =
            g_strdup_printf("%s of %s%s: %s", part->type.name, name, note, total);
        html_report_add(report, sheet, part, &TREE);
        if (shown < MAX_PROCESSES_PRINTED)
            g_string_append_printf(line, "%s %s %s",
                                   shown     ? ","
                                   : skipped ? "; left out:"
                                             : ":",
                                   name, total);
        else if (shown == MAX_PROCESSES_PRINTED)
            g_string_append(line, ", ...");
        shown++;
    }
}

void run_report_add(HtmlReport *report, const Profile *merged, unsigned runs, const Profile *whole)
{
    g_autofree char *total = value_format((double)profile_total(merged), merged->type.unit);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s, %s %s %u run%s", merged->type.name, total,
                    merged->type.kind == TYPE_SNAPSHOT ? "on average over" : "in", runs,
                    runs == 1 ? "" : "s");
    html_report_add(report, line->str, merged, &TREE);

    g_autoptr(GPtrArray) parts = processes_split(merged);
    add_processes(report, line, parts, NULL, "");
    if (whole) {
        g_autoptr(GPtrArray) all = processes_split(whole);
        add_processes(report, line, all, parts, " (left out)");
    }
    report_note("%s", line->str);
}
