#include "cli/diagnose/frames.h"

#include <math.h>

#include "cli/remote/answer.h"

/* Every pod has a few samples from its start, or from a probe's shell. */
#define WORTH_A_LINE 0.01
#define WORTH_A_WARNING 0.1

typedef struct {
    const char *name;
    const char *before, *after; /* its subject */
    const char *fix;            /* NULL if nothing is missing */
} Reason;

static const Reason REASONS[] = {
    {"unread_runtime", "run ", " code, whose frames Kiln cannot read here",
     "see the runtime line above, and docs/languages.md"},
    {"stripped", "are in ", ", which has no symbols",
     "build it without stripping, or add its debug file to the image"},
    {"generated_code", "are in generated code that has no names", "",
     "have the JIT write /tmp/perf-PID.map, and keep frame pointers"},
    {"truncated", "have a broken stack (", ")",
     "docs/reference/diagnostics.md explains the reason"},
    {"runtime_itself", "are the ",
     " runtime's own work, such as starting, compiling or collecting"},
    {"system", "are only in the kernel or the system's libraries", ""},
};

static const Reason *reason_of(const json_t *gap)
{
    static const Reason NEWER = {"", "have none, for a reason that a newer plugin can explain ",
                                 ""};
    for (size_t i = 0; i < G_N_ELEMENTS(REASONS); i++)
        if (g_str_equal(REASONS[i].name, answer_text(gap, "reason")))
            return &REASONS[i];
    return &NEWER;
}

void frames_check(Checklist *list, const json_t *target)
{
    double samples = answer_number(target, "frames.samples");
    if (samples <= 0)
        return;
    double application = answer_number(target, "frames.application") / samples;
    double whole = answer_number(target, "frames.whole") / samples;
    double missing = 1 - application, unlisted = missing;
    size_t index;
    const json_t *gap, *gaps = json_at(target, "frames.gaps");
    json_array_foreach (gaps, index, gap)
        missing -= reason_of(gap)->fix ? 0 : answer_number(gap, "samples") / samples;
    checklist_add(list, MAX(missing, 1 - whole) < WORTH_A_WARNING ? VERDICT_OK : VERDICT_WARN,
                  "frames",
                  "%.0f%% of %.0f CPU samples have application frames, and %.0f%% a whole stack",
                  round(100 * application), samples, round(100 * whole));

    json_array_foreach (gaps, index, gap) {
        const Reason *reason = reason_of(gap);
        double share = answer_number(gap, "samples") / samples;
        if (share < WORTH_A_LINE)
            break;
        unlisted -= share;
        bool warns = reason->fix && share >= WORTH_A_WARNING;
        checklist_add(list, warns ? VERDICT_WARN : VERDICT_OK, "frames", "%.0f%% %s%s%s",
                      round(100 * share), reason->before, answer_text(gap, "subject"),
                      reason->after);
        if (warns)
            checklist_fix(list, "%s", reason->fix);
    }
    if (unlisted >= WORTH_A_LINE)
        checklist_add(list, unlisted < WORTH_A_WARNING ? VERDICT_OK : VERDICT_WARN, "frames",
                      "%.0f%% have none for several rarer reasons", round(100 * unlisted));
}
