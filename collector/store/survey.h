/* How much of each stored profile a query counts, and when.
 *
 * An agent's window lies wholly in a range or outside it, so an engine can add those up by itself.
 * A push, a scrape or an upload has a time of its own, a snapshot must be averaged, and one source
 * may displace another. For the pods that have any such series, a survey reads the rows without
 * their samples and gives each row its parts: the stretches of the range in which it counts. */
#pragma once

#include "collector/store/overlaps.h"
#include "collector/store/sources.h"

typedef struct {
    Rival rival;
    uint32_t pod; /* a number; a series of no pod has its own */
    bool has_pod;
    double factor;  /* from its unit to the answer's */
    bool is_intact; /* in the answer's unit, and nowhere displaced or muted */
    bool has_rivals;
    bool expects_more; /* a sum that has yet to report some time that others have */
    Overlaps *overlaps;
} Surveyed;

typedef struct {
    ProfileType type;
    Span range;       /* in which parts lie */
    GPtrArray *plain; /* of Series: those of the pods that need no survey */

    StoreQuery query; /* with the other series */
    Detail detail;
    Surveyed *series; /* by place */
    GArray *rows;     /* of StoredRow, each with its cover, its parts and its weight in one step */
    GArray *parts;    /* of Span */
    GArray *covered;  /* of Span, settled: all the parts, and the query's own `covered` */
    int64_t reported; /* see StoreLine */
} Survey;

/* Borrows the query, which is ready for an engine. With a `step` of WINDOW_NS no row is a roll-up.
 */
Survey *survey_new(Store *store, const StoreQuery *query, int64_t step, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Whether an engine can add up all of the series' windows as they are. */
static inline bool survey_leaves_to_engine(const Surveyed *series)
{
    return series->is_intact && series_is_windowed(series->rival.series);
}

/* `weight` times the row's values is its part of a sum's step, or of a snapshot's average. */
typedef void SurveyVisit(void *data, uint32_t step, double weight);

/* The steps of a query, with how long each is covered. */
typedef struct {
    int64_t step;
    uint32_t count;
    int64_t *covered; /* a counted box; NULL for sums */
} SurveySteps;

/* `step` is 0 for one step. */
SurveySteps survey_steps(const Survey *survey, int64_t step);
void survey_steps_clear(SurveySteps *steps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SurveySteps, survey_steps_clear)

/* Visits each step in which the row counts, perhaps several times. */
void survey_spread(const Survey *survey, const SurveySteps *steps, const StoredRow *row,
                   SurveyVisit *visit, void *data);

/* Whether the row stands in for the time that its series has yet to report; and those steps. */
bool survey_expects_more(const Survey *survey, const StoredRow *row);
void survey_spread_expected(const Survey *survey, const SurveySteps *steps, const StoredRow *row,
                            SurveyVisit *visit, void *data);

typedef struct {
    int64_t pod_time; /* for each pod, the time in which any of the series counts */
    int64_t until;    /* the end of the last part that is not an agent's, or 0 */
} SurveyTimes;

/* `places` is of uint32_t, and gets sorted; NULL stands for all. Adds the times in which any of
 * them counts to `covered`, and settles it. */
SurveyTimes survey_times(const Survey *survey, GArray *places, GArray *covered);
