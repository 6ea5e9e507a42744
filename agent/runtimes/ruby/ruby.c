/* CRuby. BPF reads its frames and their names, so the agent reads a process only to tell BPF where
 * to start. */
#include <bpf/bpf.h>

#include "agent/runtimes/ruby/ruby_functions.h"
#include "agent/runtimes/ruby/ruby_layouts.h"
#include "agent/runtimes/ruby/ruby_tables.h"

/* Looks for an interpreter's tables, each after a sample in its code, before they count as missing.
 */
#define MAX_LOOKS 100
#define LOOK_INTERVAL (10 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    Programs *programs;
    RubyFunctions *functions;
} Rubies;

/* Of a process whose tables have yet to be found. */
typedef struct {
    ProcessMemory memory;
    RubyImage image;
    struct ruby_process settings;
    bool studied;
    unsigned looks;
    int64_t next_look;
} Starting;

/* With a new seed, the kernel describes each function again when it next meets it. */
static void change_seed(Rubies *rubies)
{
    uint64_t seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf_map_update_elem(programs_map(rubies->programs, "ruby_seed"), &(uint32_t){0}, &seed, 0);
}

static void trim(Rubies *rubies)
{
    if (ruby_functions_trim(rubies->functions, g_get_monotonic_time()))
        change_seed(rubies);
}

static void *start(Programs *programs)
{
    Rubies *rubies = g_new(Rubies, 1);
    *rubies = (Rubies){programs, ruby_functions_new()};
    change_seed(rubies);
    return rubies;
}

static void stop(void *shared)
{
    Rubies *rubies = shared;
    ruby_functions_free(rubies->functions);
    g_free(rubies);
}

static const Mapping *detect(const AddressSpace *space)
{
    return runtime_find_export(space, EXPORT_ruby_api_version);
}

static void free_state(void *state)
{
    Starting *starting = state;
    process_memory_close(&starting->memory);
    g_free(starting);
}

static int processes_fd(const RuntimeProcess *process)
{
    const Rubies *rubies = process->shared;
    return programs_map(rubies->programs, "ruby_processes");
}

/* Sets the problem if there is none. */
static const struct ruby_layout *find_layout(RuntimeProcess *process)
{
    uint64_t version = binary_export(process->binary, EXPORT_ruby_api_version).value;
    unsigned major = (uint32_t)version, minor = version >> 32;
    const struct ruby_layout *layout = ruby_layout(major, minor);
    const char *oddity = "";
    if (layout && !binary_export(process->binary, EXPORT_rb_iseq_eval).address)
        oddity = " (not CRuby)";
    else if (layout && (int32_t)binary_export(process->binary, EXPORT_ruby_patchlevel).value < 0)
        oddity = " (a pre-release)";
    else if (layout)
        return layout;
    runtime_process_set_problem(process,
                                "Ruby %u.%u%s is unsupported, so it shows only native frames: use "
                                "a release of CRuby " SUPPORTED_RUBIES,
                                major, minor, oddity);
    return NULL;
}

static Starting *starting_new(const RuntimeProcess *process, const struct ruby_layout *layout)
{
    uint64_t zjit = binary_export(process->binary, EXPORT_rb_zjit_entry).address;
    Starting *starting = g_new0(Starting, 1);
    starting->memory = process_memory_open(process->pid, process->target);
    starting->settings = (struct ruby_process){
        .code_start = process->code_start,
        .code_size = process->code_end - process->code_start,
        .zjit_switch = zjit ? process->bias + zjit : 0,
        .layout = *layout,
    };
    return starting;
}

static bool find_tables(const RuntimeProcess *process, Starting *starting)
{
    ProcessMemory *memory = &starting->memory;
    if (!process_memory_refill(memory))
        return false;
    if (!starting->studied) {
        starting->image = ruby_image_read(memory, process);
        ruby_image_study_code(&starting->image, memory, process, &starting->settings);
        starting->studied = !memory->blocked;
    }
    return starting->studied &&
           ruby_tables_find(&starting->image, memory, process, &starting->settings);
}

/* Tells BPF what is known so far. True, with no state left, once that is all. */
static bool look(RuntimeProcess *process)
{
    Starting *starting = process->state;
    bool found = find_tables(process, starting);
    if (!found && process->link.kind)
        return false;
    if (bpf_map_update_elem(processes_fd(process), &process->link.key, &starting->settings,
                            BPF_ANY)) {
        runtime_process_set_problem(process, "Ruby shows only native frames: %s",
                                    g_strerror(errno));
        return false;
    }
    g_clear_pointer(&process->problem, g_free);
    process->link.kind = RUNTIME_RUBY;
    if (found)
        g_clear_pointer(&process->state, free_state);
    return found;
}

static bool attach(RuntimeProcess *process)
{
    if (!process->state && !process->link.kind) {
        const struct ruby_layout *layout = find_layout(process);
        process->state = layout ? starting_new(process, layout) : NULL;
    }
    return !process->state || look(process);
}

static void detach(RuntimeProcess *process)
{
    if (process->link.kind)
        bpf_map_delete_elem(processes_fd(process), &process->link.key);
}

/* So that a new process need not wait a second for the next `attach`. */
static void look_again(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    Starting *starting = process->state;
    if (!starting || !process->link.kind || starting->looks == MAX_LOOKS)
        return;
    bool is_running = false;
    for (uint32_t i = 0; i < count; i++)
        is_running |= runtime_process_has_code(process, words[i]);
    int64_t now = g_get_monotonic_time();
    if (!is_running || now < starting->next_look)
        return;
    starting->next_look = now + LOOK_INTERVAL;
    if (look(process) || ++starting->looks < MAX_LOOKS)
        return;
    starting->settings.lacks_tables = true;
    bpf_map_update_elem(processes_fd(process), &process->link.key, &starting->settings, BPF_ANY);
    runtime_process_set_problem(process,
                                "Ruby shows only native frames, since its table of symbols was "
                                "not found: use a standard build of CRuby " SUPPORTED_RUBIES);
}

/* A function that was refused is not sent again until a trim, which no other record may bring on.
 */
static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    if (process->shared)
        trim(process->shared);
    look_again(process, words, count);
}

static void on_record(void *shared, const void *bytes, size_t size)
{
    Rubies *rubies = shared;
    ruby_functions_add(rubies->functions, bytes, size);
    trim(rubies);
}

static bool push_shared_frames(void *shared, uint64_t word, StackTable *table, StackId *stack)
{
    const Rubies *rubies = shared;
    *stack = ruby_functions_push(rubies->functions, word, table, *stack);
    return true;
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    return process->shared && push_shared_frames(process->shared, word, table, stack);
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/ruby.inc"
    ;
static const Walker WALKER = {RUNTIME_RUBY, "ruby", "Ruby frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime RUBY_RUNTIME = {
    .name = "Ruby",
    .walker = &WALKER,
    .max_processes = MAX_RUBY_PROCESSES,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .free_state = free_state,
    .on_sample = on_sample,
    .on_record = on_record,
    .push_frames = push_frames,
    .push_shared_frames = push_shared_frames,
};
