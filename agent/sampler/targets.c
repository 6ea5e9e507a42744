#include "agent/sampler/targets.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/process/perf_event.h"
#include "agent/process/procfs.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

#define ROOT_CGROUP_ID 1

G_STATIC_ASSERT(SAMPLER_MAX_TARGETS == MAX_TARGETS);

typedef struct {
    TargetId id;
    enum target_kind kind;
    struct cgroup_key cgroup;
    char *timer_directory;
    struct target_settings settings;
    GArray *timer; /* NULL at the base rate */
} Target;

struct Targets {
    Programs *programs;
    unsigned base_frequency;
    GArray *base_timer;
    GHashTable *by_id;
    unsigned wanting_waits;
    uint32_t last_target, last_timer;
};

/* A timer is an array of descriptors, one for each CPU. */
static GArray *start_timer(Targets *targets, uint32_t id, unsigned frequency, int cgroup_fd,
                           GError **error)
{
    uint32_t period = NS_PER_SECOND / frequency;
    uint64_t cookie = TIMER_COOKIE(id, period);
    g_autoptr(GArray) timer = perf_event_open_timers(period, cookie, cgroup_fd, error);
    for (unsigned i = 0; timer && i < timer->len; i++)
        if (!programs_attach_timer(targets->programs, &g_array_index(timer, int, i), cookie, error))
            return NULL;
    return g_steal_pointer(&timer);
}

static GArray *start_own_timer(Targets *targets, const Target *target, uint32_t id,
                               unsigned frequency, GError **error)
{
    const char *directory = target->timer_directory;
    int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    GArray *timer = NULL;
    if (fd >= 0) {
        timer = start_timer(targets, id, frequency, fd, NULL);
        close(fd);
    }
    return timer ? timer : start_timer(targets, id, frequency, -1, error);
}

static bool check_frequency(unsigned frequency, GError **error)
{
    return (frequency >= 1 && frequency <= SAMPLER_MAX_FREQUENCY) ||
           fail_with(error, KILN_ERROR_USAGE, "cannot sample at %u Hz: use 1 to %d", frequency,
                     SAMPLER_MAX_FREQUENCY);
}

/* One map update moves the target from one timer to the other, so no moment counts twice. */
static bool assign_timer(Targets *targets, Target *target, unsigned frequency, GError **error)
{
    if (!check_frequency(frequency, error))
        return false;
    struct target_settings settings = {BASE_TIMER, frequency, target->settings.waits_since};
    g_autoptr(GArray) timer = NULL;
    if (frequency != targets->base_frequency) {
        settings.timer = ++targets->last_timer;
        timer = start_own_timer(targets, target, settings.timer, frequency, error);
        if (!timer)
            return false;
    }
    if (bpf_map_update_elem(programs_map(targets->programs, "targets"), &target->id, &settings,
                            BPF_ANY))
        return fail_with(error, KILN_ERROR_LIMIT, "cannot sample more than %d targets on one node",
                         MAX_TARGETS);
    programs_forget_recent(targets->programs);
    g_clear_pointer(&target->timer, g_array_unref);
    target->timer = g_steal_pointer(&timer);
    target->settings = settings;
    return true;
}

static void target_free(void *data)
{
    Target *target = data;
    g_clear_pointer(&target->timer, g_array_unref);
    g_free(target->timer_directory);
    g_free(target);
}

Targets *targets_new(Programs *programs, unsigned base_frequency, GError **error)
{
    if (!check_frequency(base_frequency, error))
        return NULL;
    g_autofree Targets *targets = g_new0(Targets, 1);
    targets->programs = programs;
    targets->base_frequency = base_frequency;
    targets->base_timer = start_timer(targets, BASE_TIMER, base_frequency, -1, error);
    if (!targets->base_timer)
        return NULL;
    targets->by_id = g_hash_table_new_full(NULL, NULL, NULL, target_free);
    return g_steal_pointer(&targets);
}

void targets_free(Targets *targets)
{
    g_hash_table_unref(targets->by_id);
    g_array_unref(targets->base_timer);
    g_free(targets);
}

static Target *add(Targets *targets, enum target_kind kind, const char *timer_directory,
                   unsigned frequency, GError **error)
{
    Target *target = g_new0(Target, 1);
    target->id = ++targets->last_target;
    target->kind = kind;
    target->timer_directory = g_strdup(timer_directory);
    if (!assign_timer(targets, target, frequency, error)) {
        target_free(target);
        return NULL;
    }
    g_hash_table_insert(targets->by_id, GUINT_TO_POINTER(target->id), target);
    programs_shared(targets->programs)->target_counts[kind]++;
    return target;
}

static bool identify_cgroup(const char *directory, struct cgroup_key *key, GError **error)
{
    struct stat status;
    struct statfs file_system;
    if (stat(directory, &status) || statfs(directory, &file_system))
        return fail_with(error, KILN_ERROR_NOT_FOUND, "%s: %s", directory, g_strerror(errno));

    *key = (struct cgroup_key){status.st_ino, file_system.f_type == CGROUP_SUPER_MAGIC};
    /* The root of a hierarchy has no limit. */
    g_autofree char *pids_file = g_build_filename(directory, "pids.max", NULL);
    if (key->is_v1 ? key->id != ROOT_CGROUP_ID && access(pids_file, F_OK) != 0
                   : file_system.f_type != CGROUP2_SUPER_MAGIC)
        return fail_with(error, KILN_ERROR_USAGE,
                         "%s is not a cgroup on v2 or in v1's pids hierarchy", directory);
    return true;
}

static TargetId add_cgroup(Targets *targets, const char *directory, const char *timer_directory,
                           unsigned frequency, bool excluded, GError **error)
{
    struct cgroup_key key;
    if (!identify_cgroup(directory, &key, error))
        return 0;
    Target *target = add(targets, key.is_v1 ? TARGET_CGROUP_V1 : TARGET_CGROUP_V2,
                         timer_directory ? timer_directory : directory, frequency, error);
    if (!target)
        return 0;
    TargetId value = excluded ? EXCLUDED_CGROUP : target->id;
    if (bpf_map_update_elem(programs_map(targets->programs, "cgroup_targets"), &key, &value,
                            BPF_NOEXIST)) {
        fail_with(error, KILN_ERROR_CONFLICT, "%s is a target already", directory);
        targets_remove(targets, target->id);
        return 0;
    }
    programs_forget_recent(targets->programs);
    target->cgroup = key;
    return target->id;
}

TargetId targets_add_cgroup(Targets *targets, const char *directory, const char *timer_directory,
                            unsigned frequency, GError **error)
{
    return add_cgroup(targets, directory, timer_directory, frequency, false, error);
}

TargetId targets_exclude_cgroup(Targets *targets, const char *directory, GError **error)
{
    return add_cgroup(targets, directory, NULL, targets->base_frequency, true, error);
}

/* A process is marked before its children are listed, so that one forked meanwhile is not missed.
 * Returns 0 or an error number. */
static int mark_tree(Targets *targets, pid_t pid, TargetId id)
{
    int number = programs_mark_process(targets->programs, pid, id);
    if (number)
        return number;
    g_autoptr(GArray) children = procfs_children(pid);
    for (unsigned i = 0; i < children->len; i++)
        mark_tree(targets, g_array_index(children, pid_t, i), id);
    return 0;
}

TargetId targets_add_process(Targets *targets, pid_t pid, unsigned frequency, GError **error)
{
    const Target *target = add(targets, TARGET_PROCESS_TREE, NULL, frequency, error);
    if (!target)
        return 0;
    int number = mark_tree(targets, pid, target->id);
    programs_forget_recent(targets->programs);
    if (number) {
        fail_with(error, KILN_ERROR_NOT_FOUND, "cannot sample process %d: %s", pid,
                  number == EINVAL || number == ENOENT ? "it is a thread, or no process at all"
                                                       : g_strerror(number));
        targets_remove(targets, target->id);
        return 0;
    }
    return target->id;
}

bool targets_set_frequency(Targets *targets, TargetId id, unsigned frequency, GError **error)
{
    Target *target = g_hash_table_lookup(targets->by_id, GUINT_TO_POINTER(id));
    if (!target)
        return fail_with(error, KILN_ERROR_NOT_FOUND, "there is no target %u", id);
    return target->settings.frequency == frequency ||
           assign_timer(targets, target, frequency, error);
}

void targets_set_waits(Targets *targets, TargetId id, bool wanted)
{
    Target *target = g_hash_table_lookup(targets->by_id, GUINT_TO_POINTER(id));
    if (!target || wanted == (target->settings.waits_since != 0))
        return;
    target->settings.waits_since = wanted ? time_monotonic() : 0;
    targets->wanting_waits += wanted ? 1 : -1;
    bpf_map_update_elem(programs_map(targets->programs, "targets"), &id, &target->settings,
                        BPF_EXIST);
}

bool targets_want_waits(const Targets *targets)
{
    return targets->wanting_waits;
}

void targets_remove(Targets *targets, TargetId id)
{
    const Target *target = g_hash_table_lookup(targets->by_id, GUINT_TO_POINTER(id));
    if (!target)
        return;
    bpf_map_delete_elem(programs_map(targets->programs, "cgroup_targets"), &target->cgroup);
    bpf_map_delete_elem(programs_map(targets->programs, "targets"), &id);
    programs_forget_recent(targets->programs);
    targets->wanting_waits -= target->settings.waits_since != 0;
    programs_shared(targets->programs)->target_counts[target->kind]--;
    g_hash_table_remove(targets->by_id, GUINT_TO_POINTER(id));
}
