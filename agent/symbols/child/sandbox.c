#include "agent/symbols/child/sandbox.h"

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/confine/call_filter.h"
#include "agent/confine/capabilities.h"

/* Counts the heap but not files mapped for reading. AddressSanitizer's own maps would pass it. */
#ifdef __SANITIZE_ADDRESS__
#define MAX_DATA_BYTES RLIM_INFINITY
#else
#define MAX_DATA_BYTES ((rlim_t)96 << 20)
#endif

static bool filter_system_calls(void)
{
    struct sock_filter filter[] = {
        FILTER_START,
        FILTER_ALLOW(recvmsg),
        FILTER_ALLOW(sendto),
        FILTER_ALLOW(close),
        FILTER_ALLOW(clock_gettime),
        FILTER_ALLOW(fstat),
        FILTER_ALLOW(newfstatat), /* which is how glibc does fstat */
        FILTER_ALLOW(pread64),
        FILTER_ALLOW(brk),
        FILTER_ALLOW(mmap),
        FILTER_ALLOW(mremap),
        FILTER_ALLOW(munmap),
        FILTER_ALLOW(madvise),
        FILTER_ALLOW(futex),
        FILTER_ALLOW(sysinfo), /* for qsort, which is slow without it */
        FILTER_ALLOW(restart_syscall),
        FILTER_ALLOW(exit_group),
        FILTER_RETURN(CALL_DENIED),
    };
    return call_filter_install(filter, G_N_ELEMENTS(filter));
}

static bool limit_memory(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, MAX_DATA_BYTES);
    return setrlimit(RLIMIT_DATA, &limit) == 0;
}

bool sandbox_enter(void)
{
    return limit_memory() && capabilities_drop(UINT64_MAX) && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && filter_system_calls();
}
