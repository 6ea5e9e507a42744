#include "agent/runtimes/common/architecture.h"

bool runtime_is_arm64(void)
{
#ifdef __aarch64__
    return true;
#else
    return false;
#endif
}
