/* Keeps programs' reads of user memory under lockdown, which allows them.
 *
 * libbpf takes a kernel that refuses bpf_probe_read_kernel for one older than 5.5. It then turns
 * bpf_probe_read_user into the old bpf_probe_read, which lockdown refuses too. */
#pragma once

/* Holds for the whole process, from now on. Call it only under lockdown. */
void user_reads_keep(void);
