#include "agent/sampler/gap_tally.h"

#include <stdlib.h>
#include <string.h>

static const char *const REASON_NAMES[] = {
    [GAP_UNREAD_RUNTIME] = "unread_runtime",
    [GAP_RUNTIME_ITSELF] = "runtime_itself",
    [GAP_STRIPPED] = "stripped",
    [GAP_GENERATED] = "generated_code",
    [GAP_BROKEN] = "truncated",
    [GAP_SYSTEM] = "system",
};

/* A new gap takes the place of the smallest, and counts from 0: no count is too high. */
static TalliedGap *find_gap(GapTally *tally, GapReason reason, const char *subject)
{
    TalliedGap *smallest = tally->gaps;
    for (TalliedGap *gap = tally->gaps; gap < tally->gaps + TALLIED_GAPS; gap++) {
        if (gap->reason == reason && g_str_equal(gap->subject, subject))
            return gap;
        if (gap->samples < smallest->samples)
            smallest = gap;
    }
    *smallest = (TalliedGap){reason};
    g_strlcpy(smallest->subject, subject, sizeof smallest->subject);
    return smallest;
}

void gap_tally_add(GapTally *tally, const StackTable *table, const TargetSample *sample)
{
    if (sample->type != SAMPLE_CPU)
        return;
    tally->samples++;
    tally->whole += !sample->truncated;
    if (sample->gap.reason == GAP_NONE) {
        tally->application++;
        return;
    }
    const char *subject = stack_table_string(table, sample->gap.subject);
    size_t length = strlen(subject), room = sizeof tally->gaps->subject - 1;
    find_gap(tally, sample->gap.reason, subject + length - MIN(length, room))->samples++;
}

static int largest_first(const void *a, const void *b)
{
    uint64_t first = ((const TalliedGap *)a)->samples, second = ((const TalliedGap *)b)->samples;
    return (first < second) - (first > second);
}

json_t *gap_tally_to_json(const GapTally *tally)
{
    if (!tally->samples)
        return NULL;
    GapTally sorted = *tally;
    qsort(sorted.gaps, TALLIED_GAPS, sizeof *sorted.gaps, largest_first);
    json_t *gaps = json_array();
    for (const TalliedGap *gap = sorted.gaps; gap < sorted.gaps + REPORTED_GAPS && gap->samples;
         gap++)
        json_array_append_new(gaps, json_pack("{ss so sI}", "reason", REASON_NAMES[gap->reason],
                                              "subject", json_text(gap->subject), "samples",
                                              (json_int_t)gap->samples));
    return json_pack("{sI sI sI so}", "samples", (json_int_t)tally->samples, "application",
                     (json_int_t)tally->application, "whole", (json_int_t)tally->whole, "gaps",
                     gaps);
}
