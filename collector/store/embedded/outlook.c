/* A thinned day takes about as much as a day's roll-up, so its size is known before anything has
 * been thinned. */
#include "collector/store/embedded/outlook.h"

#include <math.h>

#include "collector/store/embedded/fairness.h"

#define HOURS_PER_DAY 24
#define QUARTERS_PER_DAY 4

/* The present quarter of a day is still in its hours: about this many whole ones, at worst. */
#define HOURS_OF_A_QUARTER 2.5

/* The mean size of the last day's finished hours that nothing has thinned; with none, the present
 * hour's at its pace so far. */
static double bytes_of_an_hour(const GArray *all, int64_t now)
{
    double bytes = 0, hours = 0, present = NAN;
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        const Partition *hour = listed->partition;
        Holding total = holdings_total(hour->holdings);
        if (listed->facts.state != PARTITION_READY || hour->level != LEVEL_HOUR || total.thinned ||
            total.bytes <= 0 || hour->start < now - NS_PER_DAY)
            continue;
        if (partition_end(hour) <= now) {
            bytes += (double)listed->facts.bytes;
            hours++;
        } else if (hour->start < now - 10 * NS_PER_MINUTE) {
            present = (double)listed->facts.bytes * NS_PER_HOUR / (double)(now - hour->start);
        }
    }
    return hours ? bytes / hours : present;
}

/* What is left of a stretch once it is thinned to `level`: its files of that level, and what its
 * hours keep for uploads. NAN unless it has such a file. */
static double bytes_once_thinned(const GArray *all, Level level, int64_t start)
{
    double bytes = 0;
    bool known = false;
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        const Partition *file = listed->partition;
        if (file->start < start || partition_end(file) > start + level_span(level))
            continue;
        known |= file->level == level;
        if (file->level == level || file->is_thinned ||
            (file->level == LEVEL_HOUR && !holdings_total(file->holdings).finest))
            bytes += (double)listed->facts.bytes;
    }
    return known ? bytes : NAN;
}

/* The larger of the last two, since the first that a store has is seldom whole. */
static double bytes_lately(const GArray *all, Level level)
{
    double bytes = NAN;
    int64_t before = INT64_MAX;
    for (unsigned i = all->len, found = 0; i-- > 0 && found < 2;) {
        const Partition *file = g_array_index(all, Listed, i).partition;
        if (file->level != level || file->start >= before)
            continue;
        before = file->start;
        bytes = fmax(bytes, bytes_once_thinned(all, level, file->start));
        found++;
    }
    return bytes;
}

Outlook outlook_of(const GArray *listed, uint64_t limit, int64_t now)
{
    if (!limit)
        return (Outlook){NAN, NAN};
    double room = (double)fill_of(limit, FILL_KEPT), hour = bytes_of_an_hour(listed, now);
    double quarter = bytes_lately(listed, LEVEL_SIX_HOURS), day = bytes_lately(listed, LEVEL_DAY);
    double rollups = QUARTERS_PER_DAY * fmax(quarter, 0) + fmax(day, 0);
    Outlook outlook = {.unthinned_days = room / (HOURS_PER_DAY * hour + rollups)};

    double today = HOURS_OF_A_QUARTER * fmax(hour, 0) + (QUARTERS_PER_DAY - 1) * fmax(quarter, 0);
    day = isnan(day) ? QUARTERS_PER_DAY * quarter : day;
    outlook.days = isnan(day) ? NAN : fmax((room - today) / day, fmax(outlook.unthinned_days, 0));
    return outlook;
}
