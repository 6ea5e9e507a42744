#include "collector/live/topic.h"

#include "collector/live/recent.h"
#include "collector/query/choose.h"
#include "collector/query/view.h"

static Selector *read_selector(Params *params, const Scope *scope)
{
    GError *error = NULL;
    Selector *selector =
        scope_selector(scope, params_text(params, "query", "{}"), time_now(), &error);
    if (!selector) {
        params_fail(params, "query", error);
        return selector_new();
    }
    if (selector_find(selector, "id") || selector->from != INT64_MIN || selector->to != INT64_MAX)
        params_reject(params, "query", "a subscription has a window, and takes no id or timestamp");
    return selector;
}

static json_t *patterns_json(char **patterns)
{
    json_t *array = json_array();
    for (; patterns && *patterns; patterns++)
        json_array_append_new(array, json_text(*patterns));
    return array;
}

static char *make_key(const Topic *topic)
{
    g_autofree char *selector = selector_to_string(topic->selector);
    const ProfileFilter *filter = &topic->filter;
    g_autoptr(json_t) parts =
        json_pack("[o, o, I, i, o, o, o, o]", json_text(selector), json_text(topic->type.name),
                  (json_int_t)topic->window, topic->by, patterns_json(filter->show),
                  patterns_json(filter->hide), patterns_json(filter->show_from),
                  patterns_json(filter->hide_frames));
    return json_to_text(parts);
}

Topic *topic_read(Params *params, const Scope *scope)
{
    Topic *topic = g_atomic_rc_box_new0(Topic);
    topic->selector = read_selector(params, scope);
    topic->type = type_for_name(g_strdup(params_text(params, "type", "cpu")));
    topic->window = params_duration(params, "window", NS_PER_MINUTE);
    if (topic->window <= 0 || topic->window > MAX_LIVE_WINDOW || topic->window % NS_PER_SECOND)
        params_reject(params, "window", "expected whole seconds from 1s to 1h");
    topic->by = view_read_by(params);

    ProfileFilter filter = search_read_filter(params);
    topic->filter = (ProfileFilter){g_strdupv(filter.show), g_strdupv(filter.hide),
                                    g_strdupv(filter.show_from), g_strdupv(filter.hide_frames)};
    topic->key = make_key(topic);
    topic->owner = scope->namespaces ? g_strjoinv(",", scope->namespaces) : g_strdup("");
    return topic;
}

Topic *topic_ref(Topic *topic)
{
    return g_atomic_rc_box_acquire(topic);
}

static void topic_clear(void *data)
{
    Topic *topic = data;
    selector_free(topic->selector);
    g_free((char *)topic->type.name);
    g_strfreev(topic->filter.show);
    g_strfreev(topic->filter.hide);
    g_strfreev(topic->filter.show_from);
    g_strfreev(topic->filter.hide_frames);
    g_free(topic->key);
    g_free(topic->owner);
}

void topic_unref(Topic *topic)
{
    g_atomic_rc_box_release_full(topic, topic_clear);
}

SeriesMatch topic_match(const Topic *topic, const Series *series)
{
    if (!g_str_equal(series->type.name, topic->type.name))
        return MATCHES_NO_SAMPLE;
    SeriesMatch match = MATCHES_EVERY_SAMPLE;
    for (unsigned i = 0; i < topic->selector->matchers->len; i++) {
        const Matcher *matcher = topic->selector->matchers->pdata[i];
        const char *value = labels_get(series->labels, matcher->name);
        if (!*value)
            match = MATCHES_BY_SAMPLE;
        else if (!matcher_matches(matcher, value))
            return MATCHES_NO_SAMPLE;
    }
    return match;
}
