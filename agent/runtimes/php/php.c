#include "agent/runtimes/php/php.h"

#include <bpf/bpf.h>

#include "agent/runtimes/common/process_memory.h"
#include "agent/runtimes/php/php_layouts.h"
#include "agent/runtimes/php/php_places.h"
#include "agent/runtimes/php/php_version.h"

#define PLACE_CACHE_BYTES ((size_t)16 << 20)
#define PAGES_FOR_A_SAMPLE 4

/* Bringing in a page puts a target in debt for this long, and for a multiple of the time taken. */
#define PAGE_DEBT_US 25000
#define PAGE_TIME_FACTOR 20
#define MAX_DEBT_US 4000000

#define MAX_EARLY_ATTACHES 64 /* one for each library that is inspected, and then each second */

typedef struct {
    Programs *programs;
    FrameCache *places;
    int64_t in_debt_until[MAX_TARGETS]; /* by the remainder of a target's id */
} Php;

typedef struct {
    struct php_process kernel;
    uint64_t files_serial; /* of the mappings that `kernel` was made from */
    unsigned attaches;
} Engine;

/* With a new seed, the kernel describes each place again when it next meets it. */
static void change_seed(Php *php)
{
    uint64_t seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf_map_update_elem(programs_map(php->programs, "php_seed"), &(uint32_t){0}, &seed, 0);
}

static void *start(Programs *programs)
{
    Php *php = g_new(Php, 1);
    *php = (Php){programs, frame_cache_new(PLACE_CACHE_BYTES)};
    change_seed(php);
    return php;
}

static void stop(void *shared)
{
    Php *php = shared;
    frame_cache_free(php->places);
    g_free(php);
}

static const Mapping *detect(const AddressSpace *space)
{
    return runtime_find_export(space, EXPORT_zend_eval_string);
}

/* Names the build if it cannot be read. */
static char *describe_unsupported(const Binary *binary, unsigned version)
{
    if (version <= PHP_BEFORE_7_4)
        return g_strdup(version ? "PHP before 7.4" : "PHP of an unknown version");
    const char *oddity = NULL;
    if (!php_layout(version))
        oddity = "";
    else if (!binary_export(binary, EXPORT_executor_globals).address)
        oddity = " (thread-safe)";
    return oddity ? g_strdup_printf("PHP %u.%u%s", version / 100, version % 100, oddity) : NULL;
}

static struct php_range range_of(const Binary *binary, uint64_t bias, ExportName name)
{
    Export function = binary_export(binary, name);
    return (struct php_range){bias + function.address, function.size};
}

/* PHP has its own copy of PCRE, or uses the system's. */
static struct php_range find_matcher(const RuntimeProcess *process)
{
    struct php_range own = range_of(process->binary, process->bias, EXPORT_php_pcre2_jit_match);
    const Mapping *library = runtime_find_export(process->space, EXPORT_pcre2_jit_match_8);
    if (own.size || !library)
        return own;
    return range_of(library->file->binary, runtime_load_bias(library), EXPORT_pcre2_jit_match_8);
}

static struct php_range find_opcache(const AddressSpace *space)
{
    for (const Mapping *each = space->mappings; each < space->mappings + space->count; each++)
        if (each->file && strstr(each->file->path, "/opcache.so"))
            return (struct php_range){each->start, each->end - each->start};
    return (struct php_range){0};
}

static int processes_fd(const RuntimeProcess *process)
{
    const Php *php = process->shared;
    return programs_map(php->programs, "php_processes");
}

/* With the libraries that the process has by now. */
static bool publish(RuntimeProcess *process, uint64_t flags)
{
    Engine *engine = process->state;
    engine->files_serial = process->space->files_serial;
    engine->kernel.matcher = find_matcher(process);
    engine->kernel.opcache = find_opcache(process->space);
    return !bpf_map_update_elem(processes_fd(process), &process->link.key, &engine->kernel, flags);
}

static Engine *engine_new(const RuntimeProcess *process, const struct php_layout *layout)
{
    const Binary *binary = process->binary;
    Engine *engine = g_new0(Engine, 1);
    engine->kernel = (struct php_process){
        .globals = range_of(binary, process->bias, EXPORT_executor_globals).start,
        .code = {process->code_start, process->code_end - process->code_start},
        .main_loop = range_of(binary, process->bias, EXPORT_execute_ex),
        .collector = range_of(binary, process->bias, EXPORT_zend_gc_collect_cycles),
        .compiler = range_of(binary, process->bias, EXPORT_compile_file),
        .fiber_switch = range_of(binary, process->bias, EXPORT_zend_fiber_switch_context),
        .layout = *layout,
    };
    return engine;
}

static bool attach(RuntimeProcess *process)
{
    if (!process->state) {
        unsigned version = php_version(process);
        g_autofree char *unsupported = describe_unsupported(process->binary, version);
        if (unsupported) {
            runtime_process_set_problem(process,
                                        "%s is unsupported, so it shows only native frames: use "
                                        "PHP " SUPPORTED_PHP ", without thread safety",
                                        unsupported);
            return true;
        }
        process->state = engine_new(process, php_layout(version));
    }
    if (!publish(process, BPF_ANY)) {
        runtime_process_set_problem(process, "PHP shows only native frames: %s", g_strerror(errno));
        return false;
    }
    g_clear_pointer(&process->problem, g_free);
    process->link.kind = RUNTIME_PHP;
    Engine *engine = process->state;
    return engine->kernel.matcher.size || ++engine->attaches >= MAX_EARLY_ATTACHES;
}

static void detach(RuntimeProcess *process)
{
    if (process->link.kind)
        bpf_map_delete_elem(processes_fd(process), &process->link.key);
}

static void on_record(void *shared, const void *record, size_t size)
{
    Php *php = shared;
    php_places_add(php->places, record);
    if (frame_cache_trim(php->places))
        change_seed(php);
}

/* BPF cannot bring in a page. Once the agent has read from it, later samples have their names. */
static void bring_in(const RuntimeProcess *process, uint64_t page)
{
    Php *php = process->shared;
    int64_t *until = &php->in_debt_until[process->target % MAX_TARGETS];
    int64_t start = g_get_monotonic_time();
    if (*until > start + MAX_DEBT_US)
        return;
    ProcessMemory memory = process_memory_open(process->pid, process->target);
    peek_number(&memory, page, 1);
    process_memory_close(&memory);
    *until =
        MAX(*until, start) + PAGE_DEBT_US + PAGE_TIME_FACTOR * (g_get_monotonic_time() - start);
}

static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    const Engine *engine = process->state;
    if (!process->link.kind)
        return;
    if (engine->files_serial != process->space->files_serial)
        publish(process, BPF_EXIST);
    for (uint32_t i = 0, pages = 0; i < count && pages < PAGES_FOR_A_SAMPLE; i++) {
        if (WORD_KIND(words[i]) == WORD_PHP_UNREAD && WORD_VALUE(words[i])) {
            bring_in(process, WORD_VALUE(words[i]));
            pages++;
        }
    }
}

static bool push_shared_frames(void *shared, uint64_t word, StackTable *table, StackId *stack)
{
    const Php *php = shared;
    *stack = php_places_push(php->places, word, table, *stack);
    return true;
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    return process->shared && push_shared_frames(process->shared, word, table, stack);
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/php.inc"
    ;
static const Walker WALKER = {RUNTIME_PHP, "php", "PHP frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime PHP_RUNTIME = {
    .name = "PHP",
    .walker = &WALKER,
    .max_processes = MAX_PHP_PROCESSES,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .free_state = g_free,
    .on_record = on_record,
    .on_sample = on_sample,
    .push_frames = push_frames,
    .push_shared_frames = push_shared_frames,
};
