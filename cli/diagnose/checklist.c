#include "cli/diagnose/checklist.h"

#include <string.h>

#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "cli/frame/table.h"

typedef struct {
    Verdict verdict;
    const char *step;
    char *message;
    char *fix; /* or NULL */
} Finding;

struct Checklist {
    GArray *findings;
};

static const char *const VERDICT_NAMES[] = {"ok", "warn", "fail"};

static void finding_clear(void *data)
{
    Finding *finding = data;
    g_free(finding->message);
    g_free(finding->fix);
}

static Finding *finding_at(const Checklist *list, unsigned index)
{
    return &g_array_index(list->findings, Finding, index);
}

Checklist *checklist_new(void)
{
    Checklist *list = g_new(Checklist, 1);
    list->findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_array_set_clear_func(list->findings, finding_clear);
    return list;
}

void checklist_free(Checklist *list)
{
    g_array_unref(list->findings);
    g_free(list);
}

bool checklist_add(Checklist *list, Verdict verdict, const char *step, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Finding finding = {verdict, step, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(list->findings, finding);
    return verdict != VERDICT_FAIL;
}

bool checklist_fix(Checklist *list, const char *format, ...)
{
    Finding *last = finding_at(list, list->findings->len - 1);
    va_list arguments;
    va_start(arguments, format);
    g_free(last->fix);
    last->fix = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return last->verdict != VERDICT_FAIL;
}

static void print_text(const Checklist *list)
{
    int width = 0;
    for (unsigned i = 0; i < list->findings->len; i++)
        width = MAX(width, (int)strlen(finding_at(list, i)->step));
    for (unsigned i = 0; i < list->findings->len; i++) {
        const Finding *finding = finding_at(list, i);
        const char *verdict =
            finding->verdict == VERDICT_FAIL ? "FAIL" : VERDICT_NAMES[finding->verdict];
        output_line("%-4s  %-*s  %s", verdict, width, finding->step, finding->message);
        if (finding->fix)
            output_line("%-4s  %-*s  fix: %s", "", width, "", finding->fix);
    }
}

static void print_csv(const Checklist *list)
{
    g_autoptr(Table) table = table_new("step,verdict,message,fix");
    for (unsigned i = 0; i < list->findings->len; i++) {
        const Finding *finding = finding_at(list, i);
        table_text(table, finding->step);
        table_text(table, VERDICT_NAMES[finding->verdict]);
        table_text(table, finding->message);
        table_text(table, finding->fix);
    }
    table_print_csv(table);
}

static void print_json(const Checklist *list, bool passed)
{
    json_t *steps = json_array();
    for (unsigned i = 0; i < list->findings->len; i++) {
        const Finding *finding = finding_at(list, i);
        json_array_append_new(steps, json_pack("{s:s, s:s, s:o, s:o*}", "step", finding->step,
                                               "verdict", VERDICT_NAMES[finding->verdict],
                                               "message", json_text(finding->message), "fix",
                                               finding->fix ? json_text(finding->fix) : NULL));
    }
    g_autoptr(json_t) answer = json_pack("{s:b, s:o}", "ok", passed, "steps", steps);
    output_json(answer);
}

int checklist_print(const Checklist *list, const Args *args)
{
    bool passed = true;
    for (unsigned i = 0; i < list->findings->len; i++)
        passed = passed && finding_at(list, i)->verdict != VERDICT_FAIL;

    if (print_format(args) == PRINT_JSON)
        print_json(list, passed);
    else if (print_format(args) == PRINT_CSV)
        print_csv(list);
    else
        print_text(list);
    return status_of(passed);
}
