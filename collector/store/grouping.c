#include "collector/store/grouping.h"

const char *grouping_own_value(const StoreGrouping *grouping, const Series *series)
{
    return grouping->group_by ? labels_get(series->labels, grouping->group_by) : "";
}

const char *grouping_namespace(const StoreGrouping *grouping, const Series *series)
{
    return grouping->by_namespace ? labels_get(series->labels, "namespace") : NULL;
}

char *grouping_line_key(const StoreGrouping *grouping, const Series *series, const char *value)
{
    return g_strjoin(SERIES_SEPARATOR, value, grouping_namespace(grouping, series), NULL);
}

bool grouping_is_by_sample(const StoreGrouping *grouping, const Series *series)
{
    return grouping->group_by && !*grouping_own_value(grouping, series) &&
           label_may_be_samples(grouping->group_by);
}
