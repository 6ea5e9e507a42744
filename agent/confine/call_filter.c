#include "agent/confine/call_filter.h"

#include <sys/prctl.h>

bool call_filter_install(struct sock_filter *filter, size_t length)
{
    struct sock_fprog program = {length, filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
