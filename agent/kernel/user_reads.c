#include "agent/kernel/user_reads.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>

#if LIBBPF_MAJOR_VERSION >= 1

/* Only the handler of a section gets to see a program after the change, so these take the place of
 * libbpf's own for the sections that walkers use. */
static const struct {
    const char *name;
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    const char *target;
    uint32_t flags;
} SECTIONS[] = {
    {"perf_event", BPF_PROG_TYPE_PERF_EVENT},
    {"tp_btf/sched_switch", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, "sched_switch"},
    {"iter/task", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, "task"},
    {"iter.s/task", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, "task", BPF_F_SLEEPABLE},
};

/* Reads of the kernel's memory were changed in the same way, but none of those can be reached. */
static int prepare(struct bpf_program *program, struct bpf_prog_load_opts *options, long section)
{
    struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);
    for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
        if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
            code[i].imm == BPF_FUNC_probe_read)
            code[i].imm = BPF_FUNC_probe_read_user;
    options->prog_flags |= SECTIONS[section].flags;
    if (!SECTIONS[section].target)
        return 0;
    int id = libbpf_find_vmlinux_btf_id(SECTIONS[section].target, SECTIONS[section].attach_type);
    options->attach_btf_id = id;
    return MIN(id, 0);
}

static int attach(const struct bpf_program *program, long section, struct bpf_link **link)
{
    *link = SECTIONS[section].attach_type == BPF_TRACE_ITER
                ? bpf_program__attach_iter(program, NULL)
                : bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

void user_reads_keep(void)
{
    static bool done;
    for (size_t i = 0; !done && i < G_N_ELEMENTS(SECTIONS); i++) {
        LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = (long)i,
                    .prog_prepare_load_fn = prepare, .prog_attach_fn = attach);
        libbpf_register_prog_handler(SECTIONS[i].name, SECTIONS[i].type, SECTIONS[i].attach_type,
                                     &handler);
    }
    done = true;
}

#else

/* Sections have no handlers yet, so the walkers that read memory are refused. */
void user_reads_keep(void)
{
}

#endif
