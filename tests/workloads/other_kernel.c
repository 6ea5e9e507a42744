/* Preloaded, it makes this kernel's verifier refuse programs, by spoiling their first instruction:
 *
 *     FAKE_KERNEL=5.10 or 5.15    trials of helpers that came later, and programs that may sleep
 *     REFUSED_PROGRAMS=a,b        the programs with these names */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRIAL_INSTRUCTIONS 3
#define NO_HELPER 99999

/* The programs that are profiled are left as they are. */
__attribute__((constructor)) static void stop_at_the_sampler(void)
{
    if (!strcmp(program_invocation_short_name, "driver") ||
        !strcmp(program_invocation_short_name, "kiln-agent"))
        unsetenv("LD_PRELOAD");
}

static bool is_refused(const union bpf_attr *load, const struct bpf_insn *code)
{
    const char *kernel = getenv("FAKE_KERNEL"), *names = getenv("REFUSED_PROGRAMS");
    if (names && *load->prog_name && strstr(names, load->prog_name))
        return true;
    if (!kernel)
        return false;
    int last = strcmp(kernel, "5.10") ? BPF_FUNC_task_pt_regs : BPF_FUNC_redirect_peer;
    return load->prog_flags & BPF_F_SLEEPABLE ||
           (load->insn_cnt == TRIAL_INSTRUCTIONS && code->imm > last);
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    union bpf_attr *load = (void *)words[1];
    struct bpf_insn *spoiled = NULL;
    uint64_t original = 0;
    if (number == SYS_bpf && (int)words[0] == BPF_PROG_LOAD &&
        is_refused(load, (void *)(uintptr_t)load->insns)) {
        original = load->insns;
        spoiled = calloc(load->insn_cnt, sizeof *spoiled);
        memcpy(spoiled, (void *)(uintptr_t)original, load->insn_cnt * sizeof *spoiled);
        if (spoiled[0].code == (BPF_LD | BPF_IMM | BPF_DW)) /* which takes two places */
            spoiled[1] = (struct bpf_insn){.code = BPF_JMP | BPF_JA};
        spoiled[0] = (struct bpf_insn){.code = BPF_JMP | BPF_CALL, .imm = NO_HELPER};
        load->insns = (uintptr_t)spoiled;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (spoiled)
        load->insns = original;
    free(spoiled);
    return result;
}
