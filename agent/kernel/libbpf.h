/* libbpf 1's interface, also from Ubuntu 22.04's libbpf 0.5. That one cannot load the programs that
 * sleep, nor read the types of most kernels from 6.0 on, so it suits only that system's own 5.15.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#ifdef LIBBPF_OPTS
#define VERIFIER_LOG_TO(buffer, size) .kernel_log_buf = (buffer), .kernel_log_size = (size)
#else
#define VERIFIER_LOG_TO(buffer, size) /* it goes to libbpf's own log */
#define LIBBPF_OPTS DECLARE_LIBBPF_OPTS
#define bpf_object__next_program(object, previous) bpf_program__next(previous, object)

struct bpf_map_create_opts {
    size_t sz;
    __u32 map_flags;
};

#define bpf_map_create(type, name, key_size, value_size, entries, options)                         \
    bpf_create_map_name(type, name, key_size, value_size, entries, (options)->map_flags)

__attribute__((constructor)) static void report_errors_as_libbpf_1(void)
{
    libbpf_set_strict_mode(LIBBPF_STRICT_CLEAN_PTRS | LIBBPF_STRICT_DIRECT_ERRS);
}
#endif
