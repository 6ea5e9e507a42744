/* The one list of profile types. Files and pushes may bring others, which keep their names. */
#pragma once

#include <stdbool.h>

/* Stored and sent as numbers. */
typedef enum {
    TYPE_SUM,      /* adds up over time: cpu, alloc_space */
    TYPE_SNAPSHOT, /* averaged over time and added across pods: inuse_space, goroutines */
} TypeKind;

typedef struct {
    const char *name;
    const char *unit; /* as in pprof: "nanoseconds", "bytes", "count" */
    TypeKind kind;
} ProfileType;

/* What the agent sees a thread do. */
typedef enum {
    THREAD_RUNS = 1,
    THREAD_WAITS = 2,
} ThreadState;

typedef struct {
    ProfileType type;
    const char *aliases[3]; /* what runtimes and SDKs call it; NULL-terminated */
    unsigned thread_states; /* those whose time the agent counts in it; 0 if it has no such type */
    const char *scraped_from; /* the profile of /debug/pprof, as a policy names it, or NULL */
    const char *pyroscope_id; /* or NULL */
} KnownType;

/* The most useful to show first. It ends with one that has no name. */
extern const KnownType KNOWN_TYPES[];

#define PROFILE_TYPE_CPU (KNOWN_TYPES[0].type)

/* By its name or an alias; NULL for any other. */
const KnownType *known_type(const char *name);

/* Whether the name is that of a type that the agent samples. */
bool type_is_sampled(const char *name);

/* The usual unit and kind for this name, which it borrows. Of the types that are not listed,
 * inuse_*, goroutine* and those that hold the word "live" are snapshots. */
ProfileType type_for_name(const char *name);

/* Whether it adds up time, so that its rate is a number of cores or threads. */
bool type_sums_time(ProfileType type);

/* A value that does not depend on how long one looked: for a sum its rate over `duration`, in
 * nanoseconds, and for a snapshot the value itself. */
double type_rate(ProfileType type, double value, double duration);

/* The unit of that: "cores", "bytes/s", or a snapshot's "bytes". Free it. */
char *type_rate_unit(ProfileType type);
