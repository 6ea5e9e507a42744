/* The BPF programs and maps, loaded into the kernel. */
#pragma once

#include <glib.h>

#include "agent/kernel/host.h"
#include "bpf/records.h"
#include "bpf/sampler.skel.h"

typedef struct sampler_bpf Programs;

bool programs_have_bpf_loop(void);

/* Also starts following fork and exec. Free it with sampler_bpf__destroy. */
Programs *programs_load(bool use_tables, KernelVersion kernel, GError **error);

typedef enum {
    PART_SAMPLER,
    PART_SWITCHES,
    PART_SCANNER,
    PART_KERNEL_SCANNER, /* reads no user memory */
} ProgramPart;

/* Loads and attaches more programs, which share the maps of `parent` other than its scratch space.
 * A scanner's parent is the switches' part. */
Programs *programs_load_part(const Programs *parent, ProgramPart part, KernelVersion kernel,
                             GError **error);

/* The program for timers to run. */
struct bpf_program *programs_sampler(const Programs *programs);

/* The line of a verifier's log that says why it refused, or "". */
char *verifier_reason(const char *log);

/* Each CPU remembers the targets and code of the processes that it last sampled. Call this after
 * changing a map that says what those are. */
void programs_forget_recent(Programs *programs);
