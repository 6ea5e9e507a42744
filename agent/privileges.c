#include "agent/privileges.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/confine/call_filter.h"
#include "agent/confine/capabilities.h"
#include "agent/process/perf_opener.h"
#include "lib/base/error.h"

#define ONLY_TO_START (CAPABILITY(SYS_RESOURCE) | CAPABILITY(SETPCAP))
#define WITHIN_SYS_ADMIN (CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(CHECKPOINT_RESTORE))
#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER |  \
     CLONE_NEWUTS)

static void raise_to_hard_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void privileges_raise_limits(void)
{
    /* The sampler holds a descriptor for each binary, and for each CPU of each target's timers. */
    raise_to_hard_limit(RLIMIT_NOFILE);
    /* Before Linux 5.11, BPF maps count as locked memory. */
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0)
        raise_to_hard_limit(RLIMIT_MEMLOCK);
}

/* Asks the kernel, since kernel.perf_event_paranoid above 2 means something only to some. */
static bool perf_events_need_sys_admin(uint64_t held)
{
    capabilities_set_effective(held & ~CAPABILITY(SYS_ADMIN));
    struct perf_event_attr attributes = {.config = PERF_COUNT_SW_DUMMY, .disabled = true};
    int fd = perf_opener_open(&attributes, -1, sched_getcpu());
    bool denied = fd < 0 && errno == EACCES;
    if (fd >= 0)
        close(fd);
    capabilities_set_effective(held);
    return denied;
}

/* A runtime's seccomp profile lets a container with CAP_SYS_ADMIN make these calls, and goes on
 * doing so when that is dropped. Some need no capability, and a new user namespace gives them all.
 */
static bool forbid_sys_admin_calls(void)
{
    struct sock_filter filter[] = {
        FILTER_START,
        FILTER_BY_BITS(clone, NEW_NAMESPACES, CALL_DENIED, CALL_ALLOWED),
        FILTER_RULE(clone3, CALL_UNKNOWN), /* a filter cannot see its flags; libc then uses clone */
        FILTER_DENY(unshare),
        FILTER_DENY(setns),
        FILTER_DENY(mount),
        FILTER_DENY(umount2),
        FILTER_DENY(mount_setattr),
        FILTER_DENY(move_mount),
        FILTER_DENY(open_tree),
        FILTER_DENY(fsopen),
        FILTER_DENY(fsconfig),
        FILTER_DENY(fsmount),
        FILTER_DENY(fspick),
        FILTER_DENY(fanotify_init),
        FILTER_DENY(quotactl),
        FILTER_DENY(quotactl_fd),
        FILTER_RETURN(CALL_ALLOWED),
    };
    return call_filter_install(filter, G_N_ELEMENTS(filter));
}

static bool drop_sys_admin(uint64_t held)
{
    if (perf_events_need_sys_admin(held)) {
        if (!perf_opener_start())
            return false;
        g_debug("this kernel keeps perf events for CAP_SYS_ADMIN, so a child that only opens "
                "them keeps it");
    }
    return capabilities_drop(ONLY_TO_START | CAPABILITY(SYS_ADMIN)) && forbid_sys_admin_calls();
}

bool privileges_drop(bool always, GError **error)
{
    uint64_t held = capabilities_effective();
    bool has_sys_admin = held & CAPABILITY(SYS_ADMIN);
    bool stands_in = has_sys_admin && !always && (~held & WITHIN_SYS_ADMIN);
    if (stands_in)
        g_message("keeping CAP_SYS_ADMIN, which stands in for CAP_BPF, CAP_PERFMON or "
                  "CAP_CHECKPOINT_RESTORE");
    bool dropped =
        has_sys_admin && !stands_in ? drop_sys_admin(held) : capabilities_drop(ONLY_TO_START);
    return dropped ||
           fail_with(error, KILN_ERROR_FAILED,
                     "cannot give up the capabilities that are only for starting: %s: allow "
                     "capset, prctl and fork in the seccomp, AppArmor or SELinux profile",
                     g_strerror(errno));
}
