#include "agent/kernel/stage.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/kernel/libbpf.h"
#include "agent/kernel/user_reads.h"
#include "lib/base/error.h"

/* Touched only when a load fails. Before Linux 6.4, a log that does not fit loses its end. */
#define VERIFIER_LOG_BYTES ((16 << 20) - 1)
#define LOGGED_BYTES 4096

/* libbpf names the maps of variables after their object. */
#define OBJECT_NAME "kiln"
#define SETTINGS_MAP OBJECT_NAME ".rodata"
#define SHARED_MAP OBJECT_NAME ".bss"

/* Of the hashes that stand in for task storage. */
#define MAX_TREE_PROCESSES 16384
#define MAX_WAITING_THREADS 131072

struct Stage {
    StageKind kind;
    const Stage *outer;
    KernelTraits traits;
    bool use_tables;
    GPtrArray *objects, *links;
    struct shared *shared;
};

G_GNUC_PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_DEBUG) {
        g_autofree char *line = g_strdup_vprintf(format, arguments);
        g_debug("%s", g_strchomp(line));
    }
    return 0;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

Stage *stage_new(const KernelTraits *traits, bool use_tables)
{
    libbpf_set_print(log_libbpf);
    if (!traits->may_read_kernel)
        user_reads_keep();
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){
        .traits = *traits,
        .use_tables = use_tables,
        .objects = g_ptr_array_new_with_free_func((GDestroyNotify)bpf_object__close),
        .links = g_ptr_array_new_with_free_func(destroy_link),
    };
    return stage;
}

Stage *stage_new_within(const Stage *outer)
{
    Stage *stage = stage_new(&outer->traits, outer->use_tables);
    stage->kind = outer->kind + 1;
    stage->outer = outer;
    return stage;
}

void stage_free(Stage *stage)
{
    g_ptr_array_unref(stage->links);
    g_ptr_array_unref(stage->objects);
    if (stage->shared)
        munmap(stage->shared, sizeof *stage->shared);
    g_free(stage);
}

int stage_map(const Stage *stage, const char *name)
{
    for (unsigned i = 0; i < stage->objects->len; i++) {
        const struct bpf_map *map = bpf_object__find_map_by_name(stage->objects->pdata[i], name);
        if (map)
            return bpf_map__fd(map);
    }
    return -1;
}

/* The first kind of stage whose programs all have the map in common. */
static StageKind scope_of(const Stage *stage, const struct bpf_map *map)
{
    if (bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ||
        bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY ||
        g_str_equal(bpf_map__name(map), SETTINGS_MAP))
        return stage->kind;
    if (g_str_has_prefix(bpf_map__name(map), "page_"))
        return STAGE_SCANS;
    return g_str_has_prefix(bpf_map__name(map), "wait_") ? STAGE_SWITCHES : STAGE_TIMERS;
}

static int find_shared_map(const Stage *stage, const struct bpf_map *map)
{
    StageKind scope = scope_of(stage, map);
    int fd = stage_map(stage, bpf_map__name(map));
    for (; fd < 0 && stage->kind > scope; stage = stage->outer)
        fd = stage_map(stage->outer, bpf_map__name(map));
    return fd;
}

/* A power of two, as rings and masks need. */
static unsigned size_for_cpus(unsigned each, unsigned least, unsigned most)
{
    unsigned wanted = CLAMP(each * libbpf_num_possible_cpus(), least, most);
    return 1U << g_bit_storage(wanted - 1);
}

static unsigned ring_bytes(void)
{
    return size_for_cpus(256 << 10, 2 << 20, 8 << 20);
}

static unsigned cached_rules(const Stage *stage)
{
    return stage->use_tables ? size_for_cpus(8 << 10, 32 << 10, 128 << 10) : 1;
}

/* 0 leaves the size that the source gives. */
static unsigned entries_for(const Stage *stage, const char *name)
{
    bool copies = stage->kind == STAGE_SCANS && stage->use_tables;
    if (g_str_equal(name, "records"))
        return ring_bytes();
    if (g_str_equal(name, "rule_cache"))
        return cached_rules(stage);
    if (g_str_equal(name, "page_copies") && copies)
        return MAX_COPIED_PAGES;
    /* The kernel evicts in batches, and may keep some free for each CPU. */
    if (g_str_equal(name, "page_index") && copies)
        return MAX_COPIED_PAGES * (8 + libbpf_num_possible_cpus());
    return 0;
}

/* Older kernels let a timer's program use only a hash that is allocated in advance. */
static void replace_task_storage(const Stage *stage, struct bpf_map *map)
{
    bool timers = stage->kind == STAGE_TIMERS;
    unsigned entries = timers ? MAX_TREE_PROCESSES : MAX_WAITING_THREADS;
    bpf_map__set_max_entries(map, scope_of(stage, map) == stage->kind ? entries : 1);
    bpf_map__set_type(map, BPF_MAP_TYPE_HASH);
    bpf_map__set_map_flags(map, timers ? 0 : BPF_F_NO_PREALLOC);
}

static int prepare_map(const Stage *stage, struct bpf_map *map)
{
    int shared = find_shared_map(stage, map);
    if (shared >= 0)
        return bpf_map__reuse_fd(map, shared);

    if (g_str_equal(bpf_map__name(map), SETTINGS_MAP)) {
        struct settings settings = {
            .wake_bytes = ring_bytes() / 4,
            .rule_cache_mask = cached_rules(stage) - 1,
            .has_task_helpers = stage->traits.has_task_helpers,
            .may_read_kernel = stage->traits.may_read_kernel,
            .reads_copies = stage->kind == STAGE_SCANS,
        };
        return bpf_map__set_initial_value(map, &settings, sizeof settings);
    }
    if (bpf_map__type(map) == BPF_MAP_TYPE_TASK_STORAGE && !stage->traits.has_task_helpers)
        replace_task_storage(stage, map);
    /* One thread makes the scans, and may move to another CPU between two reads. */
    if (bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY && stage->kind == STAGE_SCANS)
        bpf_map__set_type(map, BPF_MAP_TYPE_ARRAY);
    unsigned entries = entries_for(stage, bpf_map__name(map));
    return entries ? bpf_map__set_max_entries(map, entries) : 0;
}

static bool prepare(const Stage *stage, struct bpf_object *object, const char *const *endings)
{
    struct bpf_program *program;
    bpf_object__for_each_program (program, object) {
        bool wanted = false;
        for (const char *const *ending = endings; *ending; ending++)
            wanted |= g_str_has_suffix(bpf_program__name(program), *ending);
        bpf_program__set_autoload(program, wanted);
    }
    struct bpf_map *map;
    bpf_object__for_each_map (map, object) {
        if (prepare_map(stage, map))
            return false;
    }
    return true;
}

static bool map_shared(Stage *stage, const struct bpf_object *object)
{
    if (stage->shared)
        return true;
    void *shared = mmap(NULL, sizeof *stage->shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_object__find_map_fd_by_name(object, SHARED_MAP), 0);
    stage->shared = shared == MAP_FAILED ? NULL : shared;
    return stage->shared;
}

char *verifier_reason(const char *log)
{
    const char *totals = g_strrstr(log, "\nprocessed ");
    g_autofree char *text = g_strchomp(totals ? g_strndup(log, totals - log) : g_strdup(log));
    const char *last_break = strrchr(text, '\n');
    return g_strdup(last_break ? last_break + 1 : text);
}

static void explain(const Stage *stage, int number, const char *log, GError **error)
{
    /* The log of the program that loaded last is empty, or only its totals. */
    g_autofree char *reason = verifier_reason(log);
    KernelVersion kernel = stage->traits.version;
    if (!*reason || g_str_has_prefix(reason, "processed ")) {
        kernel_explain_bpf_error(&stage->traits, number, error);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(log + strlen(log) - MIN(strlen(log), LOGGED_BYTES), "\n", 0);
    for (char **line = lines; *line; line++)
        g_debug("verifier: %s", *line);
    fail_with(error, KILN_ERROR_FAILED,
              "the verifier of Linux %u.%u.%u refused a BPF program (%s): report this, with the "
              "output of kiln-agent --probe --verbose",
              kernel.major, kernel.minor, kernel.patch, reason);
}

struct bpf_object *stage_load(Stage *stage, const BpfImage *image, const char *const *endings,
                              GError **error)
{
    g_autofree char *log = g_malloc(VERIFIER_LOG_BYTES);
    log[0] = '\0';
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = OBJECT_NAME,
                VERIFIER_LOG_TO(log, VERIFIER_LOG_BYTES));
    struct bpf_object *object = bpf_object__open_mem(image->bytes, image->size, &options);
    if (!object || !prepare(stage, object, endings) || bpf_object__load(object) ||
        !map_shared(stage, object)) {
        explain(stage, errno, log, error);
        bpf_object__close(object);
        return NULL;
    }
    g_ptr_array_add(stage->objects, object);
    return object;
}

struct bpf_program *stage_load_one(Stage *stage, const BpfImage *image, const char *ending,
                                   GError **error)
{
    struct bpf_object *object = stage_load(stage, image, (const char *[]){ending, NULL}, error);
    struct bpf_program *program = object ? bpf_object__next_program(object, NULL) : NULL;
    while (program && !bpf_program__autoload(program))
        program = bpf_object__next_program(object, program);
    return program;
}

struct bpf_link *stage_attach(Stage *stage, struct bpf_program *program, GError **error)
{
    struct bpf_link *link = bpf_program__attach(program);
    if (link)
        g_ptr_array_add(stage->links, link);
    else
        kernel_explain_bpf_error(&stage->traits, errno, error);
    return link;
}

bool stage_attach_tracepoints(Stage *stage, struct bpf_object *object, GError **error)
{
    struct bpf_program *program;
    bpf_object__for_each_program (program, object) {
        if (bpf_program__autoload(program) &&
            g_str_has_prefix(bpf_program__section_name(program), "tp_btf/") &&
            !stage_attach(stage, program, error))
            return false;
    }
    return true;
}

bool stage_add_walker(Stage *stage, enum runtime_kind kind, const BpfImage *image, GError **error)
{
    const char *ending = stage->kind == STAGE_TIMERS ? "_sample" : "_switch";
    const struct bpf_program *program = stage_load_one(stage, image, ending, error);
    if (!program)
        return false;
    int fd = bpf_program__fd(program);
    if (bpf_map_update_elem(stage_map(stage, "walkers"), &kind, &fd, BPF_ANY) == 0)
        return true;
    kernel_explain_bpf_error(&stage->traits, errno, error);
    return false;
}

struct shared *stage_shared(const Stage *stage)
{
    return stage->shared;
}

const KernelTraits *stage_traits(const Stage *stage)
{
    return &stage->traits;
}
