#include "collector/store/clickhouse/content.h"

uint64_t series_hash(const Series *series)
{
    return strong_hash(series->key, strlen(series->key));
}

bool cohort_shares(const char *label)
{
    return !g_str_equal(label, "pod") && !g_str_equal(label, "node");
}

uint64_t cohort_hash(const Series *series)
{
    if (series->type.kind == TYPE_SNAPSHOT)
        return series_hash(series);
    g_autoptr(GString) spelled = g_string_sized_new(strlen(series->key));
    spell_text(spelled, series->type.name);
    spell_text(spelled, series->type.unit);
    for (unsigned i = 0; i < series->labels->count; i++) {
        Label label = series->labels->items[i];
        spell_text(spelled, label.name);
        spell_text(spelled, cohort_shares(label.name) ? label.value : "");
    }
    return strong_hash(spelled->str, spelled->len);
}

void service_spell(const Series *series, GString *out)
{
    spell_text(g_string_truncate(out, 0), labels_get(series->labels, "namespace"));
    spell_text(out, labels_get(series->labels, "service"));
}

uint64_t service_hash(const Series *series)
{
    g_autoptr(GString) spelled = g_string_new(NULL);
    service_spell(series, spelled);
    return strong_hash(spelled->str, spelled->len);
}
