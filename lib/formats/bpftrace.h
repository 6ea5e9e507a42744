/* The maps that bpftrace prints, where their keys hold stacks: `@[kstack, ustack, comm] = count()`.
 */
#pragma once

#include "lib/formats/profile_file.h"

bool bpftrace_recognize(GBytes *bytes);

/* Each map is a type: `samples` for "@", else its name. Other keys become the sample labels `key1`,
 * `key2` and so on. */
ProfileFile *bpftrace_decode(GBytes *bytes, GError **error);
