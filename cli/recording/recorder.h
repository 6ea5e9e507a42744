/* Starts kiln-agent on one process tree and gets its profiles; agent/record.h has the protocol. The
 * agent is looked for beside the plugin and then on PATH. If it lacks the capabilities, it is
 * started again through sudo, and only the agent runs as root. */
#pragma once

#include <sys/types.h>

#include "cli/frame/args.h"
#include "lib/base/cancel.h"
#include "lib/profile/profile.h"

typedef struct {
    pid_t pid;
    unsigned frequency;
    const char *const *types; /* ends with NULL */
    int64_t duration;         /* 0 for until the process ends or recorder_finish */
    int64_t warmup;           /* the profiles leave out this long after the start */
    const char *start_file;   /* and all before this file's last change; may be NULL */
    const Labels *labels;
    bool keep; /* whether recorder_finish is to return the profiles */
    bool frame_pointers_only;
    bool allow_freezing_kernel;
    const char *debuginfod_urls;

    /* To stream to a collector as well; all may be NULL. */
    const char *collector;
    const char *token;
    const char *token_file;
    const char *ca_file;
} RecorderOptions;

/* --frame-pointers, --allow-freezing-kernel, --debuginfod-urls */
extern const FlagGroup unwinding_flags;
void recorder_options_set_unwinding(RecorderOptions *options, const Args *args);

typedef struct {
    GPtrArray *profiles;  /* of Profile, one for each type; empty without `keep`, or in warm-up */
    GPtrArray *warnings;  /* of char * */
    uint64_t samples;     /* warm-up included */
    GError *upload_error; /* set if the collector did not get everything */
} Recorded;

void recorded_free(Recorded *recorded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorded, recorded_free)

typedef struct Recorder Recorder;

/* Returns once sampling has begun. From then on the plugin ignores SIGPIPE. The error's code is
 * KILN_ERROR_DENIED where BPF is not allowed. */
Recorder *recorder_start(const RecorderOptions *options, GError **error);

/* Stops the agent, if it still runs. */
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* Waits until the agent has stopped by itself, or `cancel` is triggered. */
void recorder_wait(Recorder *recorder, const Cancel *cancel);

/* Stops sampling and returns the result. */
Recorded *recorder_finish(Recorder *recorder, GError **error);
