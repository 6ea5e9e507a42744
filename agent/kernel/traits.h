/* What the running kernel offers to BPF programs. Each answer comes from trying, since vendors
 * backport features to old versions. */
#pragma once

#include "agent/kernel/host.h"

typedef struct {
    KernelVersion version;
    /* Typed pointers to the current task and its registers, task storage, and timers' cookies,
     * which were all there by Linux 5.15. Without them, the programs read the kernel's memory
     * instead. */
    bool has_task_helpers;
    bool may_read_kernel; /* false under lockdown=confidentiality */
    bool locks_maps;      /* they count against a limit of locked memory that they could reach */
} KernelTraits;

/* Fails if the sampler cannot work here, and adds to `warnings` what may limit it. */
bool kernel_traits_probe(KernelTraits *traits, GPtrArray *warnings, GError **error);

/* Sets `error` for a call of bpf() that has failed with `number`, and was not the verifier's doing.
 */
void kernel_explain_bpf_error(const KernelTraits *traits, int number, GError **error);
