#include "agent/confine/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    uint64_t effective, permitted, inheritable;
} Sets;

static Sets get_sets(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, halves);
    return (Sets){
        (uint64_t)halves[1].effective << 32 | halves[0].effective,
        (uint64_t)halves[1].permitted << 32 | halves[0].permitted,
        (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable,
    };
}

static bool put_sets(Sets sets)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {
        {sets.effective, sets.permitted, sets.inheritable},
        {sets.effective >> 32, sets.permitted >> 32, sets.inheritable >> 32},
    };
    return syscall(SYS_capset, &header, halves) == 0;
}

uint64_t capabilities_effective(void)
{
    return get_sets().effective;
}

bool capabilities_set_effective(uint64_t effective)
{
    Sets sets = get_sets();
    sets.effective = effective;
    return put_sets(sets);
}

bool capabilities_drop(uint64_t unwanted)
{
    Sets sets = get_sets();
    for (int number = 0; number < 64 && (sets.effective & CAPABILITY(SETPCAP)); number++)
        if ((unwanted >> number & 1) && prctl(PR_CAPBSET_READ, number, 0, 0, 0) == 1 &&
            prctl(PR_CAPBSET_DROP, number, 0, 0, 0) != 0)
            return false;
    /* The ambient set follows the permitted one. Without no_new_privs, root would get the whole
     * bounding set back at its next exec. */
    return put_sets((Sets){sets.effective & ~unwanted, sets.permitted & ~unwanted,
                           sets.inheritable & ~unwanted}) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}
