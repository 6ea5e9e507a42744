#include "agent/kernel/programs.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/kernel/libbpf.h"
#include "lib/base/error.h"

BPF_IMAGE_BYTES(SAMPLER_BYTES) =
#include "bpf/sampler.inc"
    ;
BPF_IMAGE_BYTES(NATIVE_BYTES) =
#include "bpf/native.inc"
    ;
BPF_IMAGE_BYTES(FRAME_POINTER_BYTES) =
#include "bpf/frame_pointers.inc"
    ;

const Walker NATIVE_WALKER = {RUNTIME_NONE, "unwind_tables", "stacks without frame pointers",
                              BPF_IMAGE(NATIVE_BYTES)};
const Walker FRAME_POINTER_WALKER = {RUNTIME_NONE, "cpu", "stacks", BPF_IMAGE(FRAME_POINTER_BYTES)};

struct Programs {
    Stage *stage;
    int on_timer;
    const Walker *walkers[RUNTIME_KIND_COUNT];
    json_t *losses;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Programs, programs_free)

/* Has the programs learn of the agent's PID namespace, and of where tasks keep their registers. */
static bool meet_agent(Programs *programs, const struct bpf_object *object, GError **error)
{
    const KernelTraits *traits = stage_traits(programs->stage);
    uint64_t stack = (uintptr_t)__builtin_frame_address(0);
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &stack, .ctx_size_in = sizeof stack);
    int fd = bpf_program__fd(bpf_object__find_program_by_name(object, "meet_agent"));
    if (bpf_prog_test_run_opts(fd, &run)) {
        kernel_explain_bpf_error(traits, errno, error);
        return false;
    }
    const struct shared *shared = stage_shared(programs->stage);
    if (shared->agent_pid_level && !traits->may_read_kernel)
        return fail_with(error, KILN_ERROR_FAILED,
                         "the kernel is locked down for confidentiality, which rules out sampling "
                         "from inside a PID namespace: run the agent with hostPID: true on a node "
                         "that is no container, or boot with lockdown=integrity");
    return traits->has_task_helpers || shared->registers_offset ||
           fail_with(
               error, KILN_ERROR_FAILED,
               "cannot read threads' registers in the kernel's memory: if it is locked down "
               "for confidentiality, boot with lockdown=integrity or use Linux 5.15 or later");
}

static bool load_sampler(Programs *programs, GError **error)
{
    const char *names[] = {
        "on_timer",
        "meet_agent",
        "follow_fork",
        "follow_exec",
        stage_traits(programs->stage)->has_task_helpers ? NULL : "follow_exit",
        NULL,
    };
    struct bpf_object *object =
        stage_load(programs->stage, &(BpfImage)BPF_IMAGE(SAMPLER_BYTES), names, error);
    if (!object)
        return false;
    programs->on_timer = bpf_program__fd(bpf_object__find_program_by_name(object, "on_timer"));
    return meet_agent(programs, object, error) &&
           stage_attach_tracepoints(programs->stage, object, error);
}

static bool load_walker(Programs *programs, const Walker *walker, GError **error)
{
    if (!stage_add_walker(programs->stage, walker->kind, &walker->image, error))
        return false;
    programs->walkers[walker->kind] = walker;
    return true;
}

Programs *programs_load(const KernelTraits *traits, const char *why_no_tables, GError **error)
{
    g_autoptr(Programs) programs = g_new0(Programs, 1);
    programs->stage = stage_new(traits, !why_no_tables);
    programs->losses = json_object();
    if (!load_sampler(programs, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    if (why_no_tables || !load_walker(programs, &NATIVE_WALKER, &cause)) {
        programs_lose(programs, NATIVE_WALKER.feature, "stacks need frame pointers, since %s",
                      cause ? cause->message : why_no_tables);
        if (!load_walker(programs, &FRAME_POINTER_WALKER, error))
            return NULL;
    }
    return g_steal_pointer(&programs);
}

void programs_free(Programs *programs)
{
    stage_free(programs->stage);
    json_decref(programs->losses);
    g_free(programs);
}

bool programs_use_tables(const Programs *programs)
{
    return programs->walkers[RUNTIME_NONE] == &NATIVE_WALKER;
}

bool programs_add_walker(Programs *programs, const Walker *walker)
{
    g_autoptr(GError) cause = NULL;
    if (!programs->walkers[walker->kind] && !json_object_get(programs->losses, walker->feature) &&
        !load_walker(programs, walker, &cause))
        programs_lose(programs, walker->feature, "there are no %s, since %s", walker->frames,
                      cause->message);
    return programs->walkers[walker->kind];
}

const Walker *programs_walker(const Programs *programs, enum runtime_kind kind)
{
    return programs->walkers[kind];
}

void programs_lose(Programs *programs, const char *feature, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!json_object_get(programs->losses, feature))
        json_object_set_new(programs->losses, feature, json_text(line));
}

const json_t *programs_losses(const Programs *programs)
{
    return programs->losses;
}

Stage *programs_stage(const Programs *programs)
{
    return programs->stage;
}

struct shared *programs_shared(const Programs *programs)
{
    return stage_shared(programs->stage);
}

int programs_map(const Programs *programs, const char *name)
{
    return stage_map(programs->stage, name);
}

static bool link_timer(const Programs *programs, int *fd, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int link = bpf_link_create(programs->on_timer, *fd, BPF_PERF_EVENT, &options);
    if (link < 0)
        return false;
    close(*fd);
    *fd = link;
    return true;
}

bool programs_attach_timer(const Programs *programs, int *fd, uint64_t cookie, GError **error)
{
    bool attached = stage_traits(programs->stage)->has_task_helpers
                        ? link_timer(programs, fd, cookie)
                        : ioctl(*fd, PERF_EVENT_IOC_SET_BPF, programs->on_timer) == 0;
    return attached || fail_with(error, KILN_ERROR_FAILED,
                                 "cannot attach the sampler to a timer: %s", g_strerror(errno));
}

int programs_mark_process(const Programs *programs, pid_t pid, uint32_t target)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return errno;
    int key = stage_traits(programs->stage)->has_task_helpers ? fd : pid;
    int result = bpf_map_update_elem(programs_map(programs, "tree_targets"), &key, &target, 0);
    close(fd);
    return -result;
}

void programs_forget_recent(Programs *programs)
{
    __atomic_add_fetch(&programs_shared(programs)->process_generation, 1, __ATOMIC_SEQ_CST);
}
