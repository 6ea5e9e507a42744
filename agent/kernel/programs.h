/* The BPF programs that sample CPU time, and which features the kernel has cost the agent. */
#pragma once

#include "agent/kernel/stage.h"
#include "lib/base/json.h"

/* What adds the user frames to samples, for one kind of process. See bpf/walker.bpf.h. */
typedef struct {
    enum runtime_kind kind;
    const char *feature; /* as the probe names it */
    const char *frames;  /* what it gives, for messages */
    BpfImage image;
} Walker;

extern const Walker NATIVE_WALKER, FRAME_POINTER_WALKER;

/* Features that are no walker's. */
#define FEATURE_WALL "wall"
#define FEATURE_WALL_STACKS "wall_stacks"

typedef struct Programs Programs;

/* Also starts following fork and exec. With a reason not to use tables, or if the kernel refuses
 * their walker, it loads the one for frame pointers. */
Programs *programs_load(const KernelTraits *traits, const char *why_no_tables, GError **error);
void programs_free(Programs *programs);

bool programs_use_tables(const Programs *programs);

/* Loads a runtime's walker, unless that has been tried. If it fails, the feature is lost. */
bool programs_add_walker(Programs *programs, const Walker *walker);

/* The one that is loaded, or NULL. RUNTIME_NONE always has one. */
const Walker *programs_walker(const Programs *programs, enum runtime_kind kind);

/* Records why a feature does not work, in one line with the fix. The first reason stays. */
void programs_lose(Programs *programs, const char *feature, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Those lines, by feature. */
const json_t *programs_losses(const Programs *programs);

Stage *programs_stage(const Programs *programs);
struct shared *programs_shared(const Programs *programs);

/* The descriptor of a map of the sampler's, or of a walker that is loaded. */
int programs_map(const Programs *programs, const char *name);

/* Has the timer `*fd` take samples. It was opened with `cookie`. This may replace the descriptor by
 * one that keeps the timer open. */
bool programs_attach_timer(const Programs *programs, int *fd, uint64_t cookie, GError **error);

/* Makes the process the root of a target. Returns 0 or an error number. */
int programs_mark_process(const Programs *programs, pid_t pid, uint32_t target);

/* Each CPU remembers the targets and code of the processes that it last sampled. Call this after
 * changing a map that says what those are. */
void programs_forget_recent(Programs *programs);
