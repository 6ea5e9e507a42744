/* Preloaded, it makes the kernel seem to be the release in FAKE_RELEASE. No distribution still
 * ships a kernel that can freeze, so that guard is tested with this. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    int result = (int)syscall(SYS_uname, name);
    snprintf(name->release, sizeof name->release, "%s", getenv("FAKE_RELEASE"));
    return result;
}
