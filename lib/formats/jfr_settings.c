#include "lib/formats/jfr_settings.h"

#include "lib/base/time.h"

#define JDK_INTERVAL (20 * NS_PER_MS)
#define PROFILER_INTERVAL (10 * NS_PER_MS)
#define PROFILER_WALL_INTERVAL (50 * NS_PER_MS)

/* Each is -1 where the chunk does not set it; 0 asks for the default. */
typedef struct {
    int64_t period;         /* the JDK's */
    int64_t interval, wall; /* async-profiler's */
    char event[16];
} Found;

/* Reads the JDK's "20 ms", or async-profiler's bare nanoseconds. */
static int64_t parse_interval(const char *text)
{
    int64_t interval;
    g_autoptr(GString) joined = g_string_new(text);
    g_string_replace(joined, " ", "", 1);
    if (g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &interval, NULL) ||
        duration_parse(joined->str, &interval, NULL))
        return interval;
    return -1;
}

static void read_setting(Found *found, JfrChunk *chunk, JfrValue setting)
{
    const JfrClass *of =
        jfr_metadata_class(jfr_chunk_metadata(chunk), jfr_integer(chunk, setting, "id"));
    /* async-profiler files its `event` under the recording. */
    static const char *const OWNERS[] = {"jdk.ExecutionSample", "jdk.ActiveRecording", NULL};
    if (!of || !g_strv_contains(OWNERS, of->name))
        return;
    g_autofree char *name = g_strdup(jfr_text(chunk, setting, "name"));
    const char *value = jfr_text(chunk, setting, "value");
    if (g_str_equal(name, "period"))
        found->period = parse_interval(value);
    else if (g_str_equal(name, "interval"))
        found->interval = parse_interval(value);
    else if (g_str_equal(name, "wall"))
        found->wall = parse_interval(value);
    else if (g_str_equal(name, "event"))
        g_strlcpy(found->event, value, sizeof found->event);
}

static int64_t positive_or(int64_t value, int64_t otherwise)
{
    return value > 0 ? value : otherwise;
}

static JfrSettings profiler_settings(const Found *found)
{
    static const char *const CLOCKS[] = {"cpu", "cpu-clock", "itimer", "ctimer", NULL};
    bool all_wall = g_str_equal(found->event, "wall") || (!*found->event && found->interval < 0);
    bool is_clock = !*found->event || g_strv_contains(CLOCKS, found->event);
    int64_t wall_default =
        all_wall ? positive_or(found->interval, PROFILER_WALL_INTERVAL) : PROFILER_WALL_INTERVAL;
    return (JfrSettings){
        .known = true,
        .all_wall = all_wall,
        .also_wall = found->wall >= 0,
        .cpu_interval = is_clock ? positive_or(found->interval, PROFILER_INTERVAL) : 0,
        .wall_interval = positive_or(found->wall, wall_default),
    };
}

void jfr_settings_update(JfrSettings *settings, JfrChunk *chunk)
{
    const JfrMetadata *metadata = jfr_chunk_metadata(chunk);
    const JfrClass *setting = jfr_metadata_class_named(metadata, "jdk.ActiveSetting");
    Found found = {-1, -1, -1};
    JfrValue event;
    for (size_t offset = 0; setting && jfr_chunk_next_event(chunk, &offset, &event);)
        if (event.type == setting)
            read_setting(&found, chunk, event);

    if (found.interval >= 0 || found.wall >= 0) {
        *settings = profiler_settings(&found);
    } else if (found.period > 0) {
        *settings = (JfrSettings){true, .cpu_interval = found.period, PROFILER_WALL_INTERVAL};
    } else if (!settings->known) {
        bool from_profiler = jfr_metadata_class_named(metadata, "profiler.Log");
        settings->cpu_interval = from_profiler ? PROFILER_INTERVAL : JDK_INTERVAL;
        settings->wall_interval = PROFILER_WALL_INTERVAL;
    }
}
