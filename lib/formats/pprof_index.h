/* Everything in a pprof file but its samples: strings, types, and each location as frames. */
#pragma once

#include "lib/formats/file_builder.h"
#include "lib/formats/proto_fields.h"

/* Field numbers of Profile in proto/pprof.proto. */
enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME,
    PPROF_DURATION,
    PPROF_DEFAULT_TYPE = 14,
};

/* Starts the comment that holds Kiln's description. pprof shows none that starts with "#". */
#define PPROF_DESCRIPTION "#kiln "

/* What a file gives as the profile's duration. */
static inline int64_t pprof_duration(const Profile *profile)
{
    return profile->from ? MAX(profile->to - profile->from, 0) : profile->pod_time;
}

typedef struct PprofIndex PprofIndex;

/* Adds the file's frames to `file`, and an empty profile for each sample type. */
PprofIndex *pprof_index_new(GBytes *bytes, ProfileFile *file, FileBuilder *builder, GError **error);
void pprof_index_free(PprofIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PprofIndex, pprof_index_free)

/* The empty string for a number that the file lacks. */
StringId pprof_index_string(const PprofIndex *index, int64_t number);

/* A location's frames, outermost first, or NULL if the file lacks it. */
const FrameId *pprof_index_frames(const PprofIndex *index, uint64_t location, uint32_t *count);

/* How many of a stack's frames, root first, the file's drop_frames and keep_frames leave. */
size_t pprof_index_prune(PprofIndex *index, const FrameId *frames, size_t count);
