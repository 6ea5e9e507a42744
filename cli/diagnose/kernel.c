#include "cli/diagnose/kernel.h"

#include <stdlib.h>
#include <string.h>

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

/* Debian 12 calls every kernel 6.1.0-N; the tenth was 6.1.37. */
#define FIRST_SAFE_DEBIAN_ABI 10

static const KernelSupport FULL = {VERDICT_OK, "whole stacks, with no need for frame pointers"};
static const KernelSupport FOREIGN = {
    VERDICT_WARN, "the agent runs only on Linux, on amd64 and arm64",
    "keep it off these nodes with the chart's agent.nodeSelector"};
static const KernelSupport TOO_OLD = {
    VERDICT_FAIL, "the agent's capabilities do not exist before Linux 5.9",
    "upgrade to Linux 5.17 or later, or keep the agent off with agent.nodeSelector"};
static const KernelSupport FRAME_POINTERS = {
    VERDICT_WARN, "stacks need frame pointers, unless the vendor added bpf_loop",
    "upgrade to Linux 5.17 or later"};
static const KernelSupport MAY_FREEZE = {
    VERDICT_WARN, "reading user stacks can freeze this kernel, so the agent reads none itself",
    "upgrade to Linux 6.1.36+, 6.3.10+ or 6.4+"};

/* Reads a number and steps over the separator after it. */
static unsigned long next_number(const char **text)
{
    char *end = NULL;
    unsigned long number = strtoul(*text, &end, 10);
    *text = end + (*end == '.' || *end == '-');
    return MIN(number, 999);
}

const KernelSupport *kernel_support(const char *system, const char *architecture,
                                    const char *release)
{
    if (g_strcmp0(system, "linux") != 0 || !release ||
        (g_strcmp0(architecture, "amd64") != 0 && g_strcmp0(architecture, "arm64") != 0))
        return &FOREIGN;

    unsigned long major = next_number(&release), minor = next_number(&release);
    unsigned long version = VERSION(major, minor, next_number(&release));
    if (version < VERSION(5, 9, 0))
        return &TOO_OLD;
    if (version < VERSION(5, 17, 0))
        return &FRAME_POINTERS;

    bool fixed_debian =
        version == VERSION(6, 1, 0) && next_number(&release) >= FIRST_SAFE_DEBIAN_ABI;
    bool fixed = version >= VERSION(6, 3, 10) || fixed_debian ||
                 (version >= VERSION(6, 1, 36) && version < VERSION(6, 2, 0));
    return version < VERSION(5, 19, 0) || fixed ? &FULL : &MAY_FREEZE;
}
