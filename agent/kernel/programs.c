#include "agent/kernel/programs.h"

#include <bpf/bpf.h>
#include <string.h>

#include "lib/base/error.h"

/* Touched only when a load fails. Before Linux 6.4, a log that does not fit loses its end. */
#define VERIFIER_LOG_BYTES ((16 << 20) - 1)

G_GNUC_PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_DEBUG) {
        g_autofree char *line = g_strdup_vprintf(format, arguments);
        g_debug("%s", g_strchomp(line));
    }
    return 0;
}

bool programs_have_bpf_loop(void)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) != 0;
}

/* A power of two, as rings and masks need. */
static unsigned size_for_cpus(unsigned each, unsigned least, unsigned most)
{
    unsigned wanted = CLAMP(each * libbpf_num_possible_cpus(), least, most);
    return 1U << g_bit_storage(wanted - 1);
}

static void configure(Programs *programs, bool use_tables)
{
    unsigned ring_bytes = size_for_cpus(256 << 10, 2 << 20, 8 << 20);
    bpf_map__set_max_entries(programs->maps.records, ring_bytes);
    programs->rodata->wake_bytes = ring_bytes / 4;

    unsigned cached_rules = use_tables ? size_for_cpus(8 << 10, 32 << 10, 128 << 10) : 1;
    bpf_map__set_max_entries(programs->maps.rule_cache, cached_rules);
    programs->rodata->rule_cache_mask = cached_rules - 1;
    programs->rodata->waits_use_tables = use_tables;
}

static void choose_programs(Programs *programs, ProgramPart part, bool use_tables)
{
    bpf_program__set_autoload(programs->progs.sample_tables, part == PART_SAMPLER && use_tables);
    bpf_program__set_autoload(programs->progs.sample_fp, part == PART_SAMPLER && !use_tables);
    bpf_program__set_autoload(programs->progs.follow_fork, part == PART_SAMPLER);
    bpf_program__set_autoload(programs->progs.follow_exec, part == PART_SAMPLER);
    bpf_program__set_autoload(programs->progs.meet_agent, part == PART_SAMPLER);
    bpf_program__set_autoload(programs->progs.follow_switch, part == PART_SWITCHES);
    bpf_program__set_autoload(programs->progs.track_fork, part == PART_SWITCHES);
    bpf_program__set_autoload(programs->progs.track_exec, part == PART_SWITCHES);
    bpf_program__set_autoload(programs->progs.mark_threads, part == PART_SWITCHES);
    bpf_program__set_autoload(programs->progs.scan_waits, part == PART_SCANNER);
    bpf_program__set_autoload(programs->progs.scan_kernel_waits, part == PART_KERNEL_SCANNER);
    if (part == PART_SCANNER) {
        programs->rodata->reads_copies = true;
        bpf_map__set_max_entries(programs->maps.page_copies, MAX_COPIED_PAGES);
        /* The kernel evicts in batches, and may keep some free for each CPU. */
        bpf_map__set_max_entries(programs->maps.page_index,
                                 MAX_COPIED_PAGES * (8 + libbpf_num_possible_cpus()));
    }
}

/* One part can interrupt another on a CPU, so each has its own scratch space. Threads' states go
 * with the programs that keep them current. */
static bool is_own_map(const Programs *programs, const struct bpf_map *map, ProgramPart part)
{
    return bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ||
           g_str_has_prefix(bpf_map__name(map), ".rodata") || map == programs->maps.rodata ||
           map == programs->maps.page_copies || map == programs->maps.page_index ||
           (map == programs->maps.wait_states && part == PART_SWITCHES);
}

static bool share_maps(Programs *programs, const Programs *parent, ProgramPart part)
{
    const struct bpf_map *shared = NULL;
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(programs->obj, map));) {
        shared = bpf_object__next_map(parent->obj, shared);
        if (!is_own_map(programs, map, part) && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
            return false;
    }
    return true;
}

char *verifier_reason(const char *log)
{
    const char *totals = g_strrstr(log, "\nprocessed ");
    g_autofree char *text = g_strchomp(totals ? g_strndup(log, totals - log) : g_strdup(log));
    const char *last_break = strrchr(text, '\n');
    return g_strdup(last_break ? last_break + 1 : text);
}

static void explain(int number, const char *log, KernelVersion kernel, GError **error)
{
    /* The log of the program that loaded last is empty, or only its totals. */
    g_autofree char *reason = verifier_reason(log);
    g_autofree char *name = g_strdup_printf("%u.%u.%u", kernel.major, kernel.minor, kernel.patch);
    if (*reason && !g_str_has_prefix(reason, "processed "))
        fail_with(error, KILN_ERROR_FAILED,
                  "the verifier of Linux %s refused the BPF program (%s): try --frame-pointers, "
                  "and report this",
                  name, reason);
    else if (number == EPERM || number == EACCES)
        fail_with(error, KILN_ERROR_DENIED,
                  "Linux %s denies BPF although the agent has CAP_BPF: run it outside any user "
                  "namespace, and allow bpf() in the seccomp, AppArmor or SELinux profile",
                  name);
    else
        fail_with(error, KILN_ERROR_FAILED,
                  "cannot load the BPF programs on Linux %s: %s: --verbose shows the step", name,
                  g_strerror(number));
}

static Programs *load(const Programs *parent, ProgramPart part, bool use_tables,
                      KernelVersion kernel, GError **error)
{
    libbpf_set_print(log_libbpf);
    g_autofree char *log = g_malloc(VERIFIER_LOG_BYTES);
    log[0] = '\0';
    LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = log,
                .kernel_log_size = VERIFIER_LOG_BYTES);
    Programs *programs = sampler_bpf__open_opts(&options);
    if (!programs) {
        explain(errno, log, kernel, error);
        return NULL;
    }

    configure(programs, use_tables);
    choose_programs(programs, part, use_tables);
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if ((parent && !share_maps(programs, parent, part)) || sampler_bpf__load(programs) ||
        (!parent && bpf_prog_test_run_opts(bpf_program__fd(programs->progs.meet_agent), &run)) ||
        sampler_bpf__attach(programs)) {
        explain(errno, log, kernel, error);
        sampler_bpf__destroy(programs);
        return NULL;
    }
    return programs;
}

Programs *programs_load(bool use_tables, KernelVersion kernel, GError **error)
{
    return load(NULL, PART_SAMPLER, use_tables, kernel, error);
}

Programs *programs_load_part(const Programs *parent, ProgramPart part, KernelVersion kernel,
                             GError **error)
{
    return load(parent, part, parent->rodata->waits_use_tables, kernel, error);
}

struct bpf_program *programs_sampler(const Programs *programs)
{
    struct bpf_program *with_tables = programs->progs.sample_tables;
    return bpf_program__autoload(with_tables) ? with_tables : programs->progs.sample_fp;
}

void programs_forget_recent(Programs *programs)
{
    __atomic_add_fetch(&programs->bss->process_generation, 1, __ATOMIC_SEQ_CST);
}
