#include "lib/profile/types.h"

#include "lib/base/time.h"
#include "lib/profile/units.h"

const KnownType KNOWN_TYPES[] = {
    {{"cpu", "nanoseconds", TYPE_SUM},
     {"itimer"},
     THREAD_RUNS,
     "cpu",
     "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
    {{"wall", "nanoseconds", TYPE_SUM}, .thread_states = THREAD_RUNS | THREAD_WAITS},
    {{"inuse_space", "bytes", TYPE_SNAPSHOT},
     .scraped_from = "heap",
     "memory:inuse_space:bytes:space:bytes"},
    {{"alloc_space", "bytes", TYPE_SUM},
     .scraped_from = "allocs",
     "memory:alloc_space:bytes:space:bytes"},
    {{"offcpu", "nanoseconds", TYPE_SUM}, .thread_states = THREAD_WAITS},
    {{"inuse_objects", "count", TYPE_SNAPSHOT},
     .scraped_from = "heap",
     "memory:inuse_objects:count:space:bytes"},
    {{"alloc_objects", "count", TYPE_SUM},
     .scraped_from = "allocs",
     "memory:alloc_objects:count:space:bytes"},
    {{"goroutines", "count", TYPE_SNAPSHOT},
     {"goroutine"},
     .scraped_from = "goroutine",
     "goroutines:goroutine:count:goroutine:count"},
    {{"mutex_delay", "nanoseconds", TYPE_SUM},
     {"mutex_duration", "lock_duration"},
     .scraped_from = "mutex",
     "mutex:delay:nanoseconds:contentions:count"},
    {{"mutex_contentions", "count", TYPE_SUM},
     {"mutex_count", "lock_count"},
     .scraped_from = "mutex",
     "mutex:contentions:count:contentions:count"},
    {{"block_delay", "nanoseconds", TYPE_SUM},
     {"block_duration"},
     .scraped_from = "block",
     "block:delay:nanoseconds:contentions:count"},
    {{"block_contentions", "count", TYPE_SUM},
     {"block_count"},
     .scraped_from = "block",
     "block:contentions:count:contentions:count"},
    {{"alloc_in_new_tlab_bytes", "bytes", TYPE_SUM}},
    {{"alloc_in_new_tlab_objects", "count", TYPE_SUM}},
    {{"alloc_outside_tlab_bytes", "bytes", TYPE_SUM}},
    {{"alloc_outside_tlab_objects", "count", TYPE_SUM}},
    {{"live_bytes", "bytes", TYPE_SNAPSHOT}},
    {{"live_objects", "count", TYPE_SNAPSHOT}},
    {{"threadcreate", "count", TYPE_SNAPSHOT}},
    {{NULL}},
};

const KnownType *known_type(const char *name)
{
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        if (g_str_equal(known->type.name, name) || g_strv_contains(known->aliases, name))
            return known;
    return NULL;
}

bool type_is_sampled(const char *name)
{
    const KnownType *known = known_type(name);
    return known && known->thread_states && g_str_equal(known->type.name, name);
}

ProfileType type_for_name(const char *name)
{
    const KnownType *known = known_type(name);
    if (known)
        return (ProfileType){name, known->type.unit, known->type.kind};
    bool is_snapshot =
        g_regex_match_simple("^inuse_|^goroutine|(^|[-_])live($|[-_])", name, G_REGEX_RAW, 0);
    bool is_size = g_str_has_suffix(name, "_space") || g_str_has_suffix(name, "_bytes");
    return (ProfileType){name, is_size ? "bytes" : "count", is_snapshot ? TYPE_SNAPSHOT : TYPE_SUM};
}

bool type_sums_time(ProfileType type)
{
    double factor;
    return type.kind == TYPE_SUM && g_str_equal(unit_base(type.unit, &factor), "nanoseconds");
}

double type_rate(ProfileType type, double value, double duration)
{
    double factor;
    unit_base(type.unit, &factor);
    value *= factor;
    if (type.kind == TYPE_SNAPSHOT)
        return value;
    return (type_sums_time(type) ? value : value * NS_PER_SECOND) / duration;
}

char *type_rate_unit(ProfileType type)
{
    double factor;
    const char *base = unit_base(type.unit, &factor);
    return type_sums_time(type) ? g_strdup("cores")
                                : g_strconcat(base, type.kind == TYPE_SUM ? "/s" : "", NULL);
}
