#include "agent/kernel/traits.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/error.h"

/* The maps that a node starts with take about a quarter of this, and unwind tables the rest. */
#define LEAST_LOCKED_KIB (64 << 10)
#define AMPLE_LOCKED_KIB (1024 << 10)

#define RAISE_MEMLOCK "give the agent CAP_SYS_RESOURCE, or raise the runtime's LimitMEMLOCK"

/* Returns 0 or an error number. */
static int try_call(enum bpf_cmd command, union bpf_attr *attributes)
{
    int fd = (int)syscall(SYS_bpf, command, attributes, sizeof *attributes);
    return fd < 0 ? errno : close(fd);
}

static int try_array(uint32_t flags)
{
    union bpf_attr map;
    memset(&map, 0, sizeof map);
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = map.value_size = sizeof(uint32_t);
    map.max_entries = 1;
    map.map_flags = flags;
    return try_call(BPF_MAP_CREATE, &map);
}

/* The verifier looks for the helper before it looks at the arguments, of which there are none. */
static bool has_helper(enum bpf_func_id helper)
{
    const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = helper},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    char log[4096] = "";
    union bpf_attr program;
    memset(&program, 0, sizeof program);
    program.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    program.insns = (uintptr_t)code;
    program.insn_cnt = G_N_ELEMENTS(code);
    program.license = (uintptr_t) "GPL";
    program.log_buf = (uintptr_t)log;
    program.log_size = sizeof log;
    program.log_level = 1;
    return try_call(BPF_PROG_LOAD, &program) == 0 ||
           (*log && !strstr(log, "invalid func ") && !strstr(log, "unknown func ") &&
            !strstr(log, "cannot use helper "));
}

static rlim_t locked_kib(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur >> 10;
}

static bool kernel_has_struct(const char *name)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool found = types && btf__find_by_name_kind(types, name, BTF_KIND_STRUCT) > 0;
    btf__free(types);
    return found;
}

/* Before Linux 5.11, all of a user's maps and programs count against the limit of the process that
 * makes the next. If not even one map fits, that looks like any other denial, and only the kernel's
 * types tell: the structure that did the counting has since gone. */
static bool is_short_of_locked_memory(bool first_map_denied)
{
    if (locked_kib() >= AMPLE_LOCKED_KIB)
        return false;
    if (first_map_denied)
        return kernel_has_struct("bpf_map_memory");
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, limit.rlim_max});
    bool denied = try_array(0) == EPERM;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    return denied;
}

void kernel_explain_bpf_error(const KernelTraits *traits, int number, GError **error)
{
    KernelVersion kernel = traits->version;
    g_autofree char *name = g_strdup_printf("%u.%u.%u", kernel.major, kernel.minor, kernel.patch);
    if (number == EPERM && traits->locks_maps)
        fail_with(error, KILN_ERROR_DENIED,
                  "Linux %s counts BPF maps as locked memory, of which the agent may have only %u "
                  "KiB: " RAISE_MEMLOCK,
                  name, (unsigned)locked_kib());
    else if (number == EPERM || number == EACCES)
        fail_with(error, KILN_ERROR_DENIED,
                  "Linux %s denies BPF although the agent has CAP_BPF: run it outside any user "
                  "namespace, and allow bpf() in the seccomp, AppArmor or SELinux profile",
                  name);
    else
        fail_with(error, KILN_ERROR_FAILED,
                  "cannot load the BPF programs on Linux %s (%s): --verbose shows the step", name,
                  g_strerror(number));
}

bool kernel_traits_probe(KernelTraits *traits, GPtrArray *warnings, GError **error)
{
    *traits = (KernelTraits){kernel_version_running()};
    if (!host_check_btf(error))
        return false;
    int number = try_array(BPF_F_INNER_MAP); /* the newest thing that there is no doing without */
    if (number == EINVAL || number == ENOSYS)
        return fail_with(error, KILN_ERROR_FAILED,
                         "Linux %u.%u has too little of BPF to sample: use 5.10 or later",
                         traits->version.major, traits->version.minor);
    traits->locks_maps = is_short_of_locked_memory(number == EPERM);
    if (number || (traits->locks_maps && locked_kib() < LEAST_LOCKED_KIB)) {
        kernel_explain_bpf_error(traits, number ? number : EPERM, error);
        return false;
    }
    if (traits->locks_maps)
        g_ptr_array_add(warnings,
                        g_strdup_printf("unwind tables must fit in %u KiB of locked memory, with "
                                        "root's other BPF maps: " RAISE_MEMLOCK,
                                        (unsigned)locked_kib()));
    if (!has_helper(BPF_FUNC_probe_read_user)) { /* so no program of this type loads at all */
        kernel_explain_bpf_error(traits, EACCES, error);
        return false;
    }

    traits->has_task_helpers =
        has_helper(BPF_FUNC_get_current_task_btf) && has_helper(BPF_FUNC_task_storage_get) &&
        has_helper(BPF_FUNC_task_pt_regs) && has_helper(BPF_FUNC_get_attach_cookie);
    traits->may_read_kernel = has_helper(BPF_FUNC_probe_read_kernel);
    return traits->has_task_helpers || traits->may_read_kernel ||
           fail_with(error, KILN_ERROR_FAILED,
                     "the kernel is locked down for confidentiality, which rules out sampling on "
                     "Linux %u.%u: boot with lockdown=integrity, or use 5.15 or later",
                     traits->version.major, traits->version.minor);
}
