#include "collector/live/messages.h"
#include "tests/fuzz/support/fuzz.h"

/* Takes the body. */
static void check_message(GBytes *taken)
{
    g_autoptr(GBytes) body = taken;
    g_autoptr(GString) text = g_string_new("{");
    g_string_append_len(text, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    g_autoptr(json_t) message = json_loadb(text->str, text->len, JSON_ALLOW_NUL, NULL);
    g_assert_true(json_is_integer(json_at(message, "total")));
    g_assert_cmpint(json_integer_value(json_at(message, "total")), >=, 0);
}

static void watch(const GPtrArray *seconds, const char *query, const char *by)
{
    g_autoptr(json_t) values = json_pack("{s:s, s:s}", "query", query, "by", by);
    g_autoptr(Params) params = params_new(values);
    g_autoptr(Scope) scope = scope_new(NULL);
    g_autoptr(Topic) topic = topic_read(params, scope);
    View view = view_read(params, VIEW_TOP);
    g_autoptr(Feed) feed = feed_new(topic, NOW);
    feed_add_seconds(feed, seconds, NOW);
    for (int64_t now = NOW; now <= NOW + 80 * NS_PER_SECOND; now += 40 * NS_PER_SECOND) {
        if (!feed_step(feed, now, NULL))
            return;
        check_message(feed->renumbered ? message_snapshot(feed) : message_delta(feed));
        if (now == NOW)
            check_message(message_view(feed, &view));
    }
}

void check_live_views(const GPtrArray *seconds)
{
    if (!seconds->len)
        return;
    watch(seconds, "{}", "function");
    watch(seconds, "{thread!='io'}", "line");
}
