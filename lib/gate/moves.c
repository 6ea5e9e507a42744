/* The time of a function that only one side has is charged to its host: the nearest caller that
 * both have. A move leaves the host's sum as it was. */
#include "lib/gate/moves.h"

#include <math.h>

#define ALLOWED_ERRORS 3

/* A new function has moved if this share of its time has. */
#define MIN_MOVED_SHARE 0.9

typedef struct {
    double guests[2]; /* on each side, in one run */
    bool gave;        /* its new guests have only time that it, or its old ones, had */
    double received;  /* of this site's own time as a new guest, the part from hosts that gave */
} Host;

static bool is_on_both_sides(const Measures *measures, uint32_t site)
{
    const EvidenceSide *sides = measures->functions[site].total.sides;
    return sides[SIDE_BASE].values > 0 && sides[SIDE_NEW].values > 0;
}

static uint32_t host_of(const Trial *trial, const Measures *measures, uint32_t node)
{
    while (node && !is_on_both_sides(measures, trial->nodes[node].site))
        node = trial->nodes[node].parent;
    return trial->nodes[node].site;
}

static void charge_hosts(const Trial *trial, const Measures *measures, Host *hosts)
{
    for (const TrialRun *run = trial->runs; run < trial->runs + trial->run_count; run++) {
        for (unsigned i = 0; i < run->samples->len; i++) {
            TrialSample sample = g_array_index(run->samples, TrialSample, i);
            uint32_t host = host_of(trial, measures, sample.node);
            if (host != trial->nodes[sample.node].site)
                hosts[host].guests[run->side] +=
                    sample.value / measures->whole.sides[run->side].runs;
        }
    }
}

static void credit_guests(const Trial *trial, const Measures *measures, Host *hosts)
{
    for (const TrialRun *run = trial->runs; run < trial->runs + trial->run_count; run++) {
        for (unsigned i = 0; run->side == SIDE_NEW && i < run->samples->len; i++) {
            TrialSample sample = g_array_index(run->samples, TrialSample, i);
            uint32_t host = host_of(trial, measures, sample.node);
            uint32_t site = trial->nodes[sample.node].site;
            if (host != site && hosts[host].gave)
                hosts[site].received += sample.value / measures->whole.sides[SIDE_NEW].runs;
        }
    }
}

/* The standard error of the change in a host's sum. */
static double error_of(const Trial *trial, const Evidence *self, const Host *host)
{
    double size = (evidence_mean(self, SIDE_BASE) + evidence_mean(self, SIDE_NEW)) / 2;
    double variance = size > 0 ? pow(size * evidence_error(self), 2) : 0;
    for (int side = SIDE_BASE; side <= SIDE_NEW; side++)
        variance += host->guests[side] * trial->quantum[side] / self->sides[side].runs;
    return sqrt(variance);
}

bool *moves_find(const Trial *trial, const Measures *measures, double common_factor,
                 double threshold)
{
    g_autofree Host *hosts = g_new0(Host, trial->site_count);
    charge_hosts(trial, measures, hosts);

    bool *moved = g_new0(bool, trial->site_count);
    for (uint32_t site = 0; site < trial->site_count; site++) {
        const Evidence *self = &measures->functions[site].self;
        Host *host = &hosts[site];
        double gone = host->guests[SIDE_BASE] * common_factor, added = host->guests[SIDE_NEW];
        double excess = evidence_excess(self), freed = gone + MAX(-excess, 0);
        double gained = added + MAX(excess, 0);
        double allowed = MAX(threshold * freed, ALLOWED_ERRORS * error_of(trial, self, host));

        /* In noisy runs anything is within the error, so at least half must be accounted for. */
        host->gave = gained - freed <= allowed && added <= 2 * freed;
        moved[site] = gained - freed <= allowed && excess > 0 && excess <= 2 * gone;
    }

    credit_guests(trial, measures, hosts);
    for (uint32_t site = 1; site < trial->site_count; site++) {
        double value = evidence_mean(&measures->functions[site].self, SIDE_NEW);
        moved[site] |= value > 0 && hosts[site].received >= MIN_MOVED_SHARE * value;
    }
    return moved;
}
