/* Seccomp filters. One is FILTER_START, rules of which the first that matches decides, and
 * FILTER_RETURN. */
#pragma once

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#ifdef __aarch64__
#define FILTER_NATIVE_CALLS AUDIT_ARCH_AARCH64
#else
#define FILTER_NATIVE_CALLS AUDIT_ARCH_X86_64
#endif
#define FILTER_FIRST_X32_CALL 0x40000000

#define CALL_ALLOWED SECCOMP_RET_ALLOW
#define CALL_DENIED (SECCOMP_RET_ERRNO | EPERM)
#define CALL_UNKNOWN (SECCOMP_RET_ERRNO | ENOSYS)

#define FILTER_LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FILTER_RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)

/* Other calling conventions have other numbers, which would get past the rules. */
#define FILTER_START                                                                               \
    FILTER_LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FILTER_NATIVE_CALLS, 1, 0),             \
        FILTER_RETURN(SECCOMP_RET_KILL_PROCESS), FILTER_LOAD(nr),                                  \
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FILTER_FIRST_X32_CALL, 0, 1),                          \
        FILTER_RETURN(CALL_UNKNOWN)

#define FILTER_RULE(name, verdict)                                                                 \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), FILTER_RETURN(verdict)
#define FILTER_ALLOW(name) FILTER_RULE(name, CALL_ALLOWED)
#define FILTER_DENY(name) FILTER_RULE(name, CALL_DENIED)

/* Decides by whether the call's first argument has any of these low 32 bits. */
#define FILTER_BY_BITS(name, bits, if_any, if_none)                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 4), FILTER_LOAD(args[0]),                   \
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1), FILTER_RETURN(if_any),                   \
        FILTER_RETURN(if_none)

/* For the calling thread and all that it starts. */
bool call_filter_install(struct sock_filter *filter, size_t length);
