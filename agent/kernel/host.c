#include "agent/kernel/host.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/error.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define BIT(capability) (UINT64_C(1) << (capability))

static const struct {
    const char *name;
    uint64_t any_of;
    const char *loss; /* NULL if there is no sampling without it */
} CAPABILITIES[] = {
    {"CAP_BPF", BIT(CAP_BPF) | BIT(CAP_SYS_ADMIN)},
    {"CAP_PERFMON", BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN)},
    {"CAP_SYS_PTRACE", BIT(CAP_SYS_PTRACE)},
    {"CAP_DAC_READ_SEARCH", BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE),
     "binaries that only their owner can read have no names"},
    {"CAP_CHECKPOINT_RESTORE", BIT(CAP_CHECKPOINT_RESTORE) | BIT(CAP_SYS_ADMIN),
     "deleted and replaced binaries have no names"},
    {"CAP_SYSLOG", BIT(CAP_SYSLOG), "kernel frames may have no names"},
};

static KernelVersion parse_numbers(const char *text)
{
    KernelVersion version = {0};
    // NOLINTNEXTLINE(cert-err34-c): what is missing stays 0
    sscanf(text, "%u.%u.%u", &version.major, &version.minor, &version.patch);
    return version;
}

KernelVersion kernel_version_parse(const char *release, const char *version)
{
    KernelVersion parsed = parse_numbers(release);
    const char *debian = strstr(version, "Debian ");
    KernelVersion real = parse_numbers(debian ? debian + strlen("Debian ") : "");
    return real.major == parsed.major && real.minor == parsed.minor ? real : parsed;
}

KernelVersion kernel_version_running(void)
{
    struct utsname names;
    uname(&names);
    return kernel_version_parse(names.release, names.version);
}

static bool is_series(KernelVersion version, unsigned major, unsigned minor)
{
    return version.major == major && version.minor == minor;
}

static bool is_before(KernelVersion version, unsigned major, unsigned minor)
{
    return version.major < major || (version.major == major && version.minor < minor);
}

bool kernel_may_freeze(KernelVersion version)
{
    bool fixed = (is_series(version, 6, 1) && version.patch >= 36) ||
                 (is_series(version, 6, 3) && version.patch >= 10);
    return !is_before(version, 5, 19) && is_before(version, 6, 4) && !fixed;
}

uint64_t host_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {0};
    syscall(SYS_capget, &header, data);
    return (uint64_t)data[1].effective << 32 | data[0].effective;
}

bool host_check_capabilities(uint64_t capabilities, GPtrArray *warnings, GError **error)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(CAPABILITIES); i++) {
        const char *name = CAPABILITIES[i].name, *loss = CAPABILITIES[i].loss;
        if (capabilities & CAPABILITIES[i].any_of)
            continue;
        if (loss)
            g_ptr_array_add(warnings, g_strdup_printf("%s: give the agent %s", loss, name));
        else
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", name);
    }
    return !missing->len ||
           fail_with(error, KILN_ERROR_DENIED,
                     "cannot sample without %s: run as root (sudo), or in a pod add the "
                     "capability to securityContext.capabilities",
                     missing->str);
}

bool host_check_btf(GError **error)
{
    if (access(BTF_PATH, R_OK) != 0)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "the kernel's BTF file " BTF_PATH " is missing: use a kernel built with "
                         "CONFIG_DEBUG_INFO_BTF=y, and keep /sys mounted");
    return true;
}

char *host_why_no_tables(KernelVersion version, bool allow_freezing)
{
    if (!kernel_may_freeze(version) || allow_freezing)
        return NULL;
    return g_strdup_printf("Linux %u.%u.%u can freeze when a timer reads user memory: use 6.1.36+, "
                           "6.3.10+ or 6.4+, or if the fix is backported pass "
                           "--allow-freezing-kernel",
                           version.major, version.minor, version.patch);
}
