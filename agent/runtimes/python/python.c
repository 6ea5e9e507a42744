#include "agent/runtimes/python/python.h"

#include <bpf/bpf.h>

#include "agent/runtimes/python/python_layouts.h"
#include "agent/runtimes/python/python_lines.h"

/* Code objects are kept in two generations of this size. */
#define GENERATION_BYTES ((size_t)6 << 20)

#define FINAL_RELEASE 0xf

typedef struct {
    uint64_t id;
    char *name, *file;
    PythonLines lines;
    uint8_t line_table[];
} Code;

typedef struct {
    Programs *programs;
    GHashTable *codes, *old_codes; /* by id */
    size_t bytes;                  /* of `codes` */
} Python;

static void code_free(void *data)
{
    Code *code = data;
    g_free(code->name);
    g_free(code->file);
    g_free(code);
}

/* With a new seed, the kernel describes each code object again when it next meets it. */
static void start_generation(Python *python)
{
    g_clear_pointer(&python->old_codes, g_hash_table_unref);
    python->old_codes = python->codes;
    python->codes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, code_free);
    python->bytes = 0;
    uint64_t seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf_map_update_elem(programs_map(python->programs, "python_seed"), &(uint32_t){0}, &seed, 0);
}

static void *start(Programs *programs)
{
    Python *python = g_new0(Python, 1);
    python->programs = programs;
    start_generation(python);
    return python;
}

static void stop(void *shared)
{
    Python *python = shared;
    g_clear_pointer(&python->old_codes, g_hash_table_unref);
    g_hash_table_unref(python->codes);
    g_free(python);
}

static bool exports(const Binary *binary, ExportName name)
{
    return binary_export(binary, name).address;
}

static const Mapping *detect(const AddressSpace *space)
{
    for (const Mapping *mapping = space->mappings; mapping < space->mappings + space->count;
         mapping++)
        if (mapping->file && mapping->file->binary &&
            exports(mapping->file->binary, EXPORT_Py_GetVersion))
            return mapping;
    return NULL;
}

/* As PY_VERSION_HEX, or 0 before 3.9. Until 3.11 a version shows only in the functions it added. */
static uint32_t version_of(const Binary *binary)
{
    if (exports(binary, EXPORT_Py_Version))
        return binary_export(binary, EXPORT_Py_Version).value;
    if (exports(binary, EXPORT_Py_NewRef))
        return 0x030a00f0;
    return exports(binary, EXPORT_PyCMethod_New) ? 0x030900f0 : 0;
}

/* Names the build if its layout is unknown. */
static char *describe_unsupported(const Binary *binary, uint32_t version)
{
    unsigned major = version >> 24, minor = version >> 16 & 0xff;
    const char *oddity = NULL;
    if (!version)
        return g_strdup("Python before 3.9");
    if (major != 3 || !python_layout(minor))
        oddity = "";
    else if ((version >> 4 & 0xf) != FINAL_RELEASE)
        oddity = " (a pre-release)";
    else if (exports(binary, EXPORT__Py_DecRefShared))
        oddity = " (free-threaded)";
    else if (minor < 13 && exports(binary, EXPORT__Py_ForgetReference))
        oddity = " (built with --with-trace-refs)";
    else if (!exports(binary, EXPORT__PyRuntime) || !exports(binary, EXPORT_PyCode_Type))
        oddity = " (without an exported _PyRuntime)";
    return oddity ? g_strdup_printf("Python %u.%u%s", major, minor, oddity) : NULL;
}

static int processes_fd(const RuntimeProcess *process)
{
    const Python *python = process->shared;
    return programs_map(python->programs, "python_processes");
}

static bool attach(RuntimeProcess *process)
{
    const Binary *binary = process->binary;
    uint32_t version = version_of(binary), minor = version >> 16 & 0xff;
    g_autofree char *unsupported = describe_unsupported(binary, version);
    if (unsupported) {
        runtime_process_set_problem(process,
                                    "%s is unsupported, so it shows only native frames: use a "
                                    "standard CPython 3.%d to 3.%d",
                                    unsupported, OLDEST_PYTHON, NEWEST_PYTHON);
        return true;
    }

    Export eval = binary_export(binary, EXPORT__PyEval_EvalFrameDefault);
    struct python_process settings = {
        .runtime = process->bias + binary_export(binary, EXPORT__PyRuntime).address,
        .code_type = process->bias + binary_export(binary, EXPORT_PyCode_Type).address,
        .code_start = process->code_start,
        .code_size = process->code_end - process->code_start,
        .eval_start = process->bias + eval.address,
        .eval_size = eval.size,
        .minor = minor,
        .layout = *python_layout(minor),
    };
    if (bpf_map_update_elem(processes_fd(process), &process->pid, &settings, BPF_ANY)) {
        runtime_process_set_problem(process, "Python shows only native frames: %s",
                                    g_strerror(errno));
        return false;
    }
    g_clear_pointer(&process->problem, g_free);
    process->link = (struct runtime_link){RUNTIME_PYTHON, process->pid};
    return true;
}

static void detach(RuntimeProcess *process)
{
    if (process->link.kind)
        bpf_map_delete_elem(processes_fd(process), &process->pid);
}

static char *decode_text(struct python_text text, const uint8_t *bytes, size_t room)
{
    GString *decoded = g_string_new(NULL);
    Cursor cursor = {{bytes, MIN(text.size, room)}};
    while (text.width >= 1 && text.width <= sizeof(gunichar) && cursor.rest.size) {
        gunichar character = cursor_uint(&cursor, text.width);
        g_string_append_unichar(decoded,
                                character && g_unichar_validate(character) ? character : 0xfffd);
    }
    return g_string_free(decoded, false);
}

static void on_record(void *shared, const void *bytes, size_t size)
{
    Python *python = shared;
    const struct python_code_record *record = bytes;
    if (g_hash_table_contains(python->codes, &record->id))
        return;
    size_t table_size = size - offsetof(struct python_code_record, line_table);
    Code *code = g_malloc(sizeof *code + table_size);
    *code = (Code){
        .id = record->id,
        .name = decode_text(record->name, record->name_bytes, sizeof record->name_bytes),
        .file = decode_text(record->file, record->file_bytes, sizeof record->file_bytes),
        .lines = {record->minor,
                  record->first_line,
                  {code->line_table, table_size},
                  table_size == PYTHON_LINE_TABLE_BYTES},
    };
    memcpy(code->line_table, record->line_table, table_size);
    g_hash_table_insert(python->codes, &code->id, code);
    python->bytes += 2 * (sizeof *code + strlen(code->name) + strlen(code->file)) + table_size;
    if (python->bytes > GENERATION_BYTES)
        start_generation(python);
}

static bool push_shared_frames(void *shared, uint64_t word, StackTable *table, StackId *stack)
{
    const Python *python = shared;
    uint64_t id = WORD_VALUE(word) >> PYTHON_POSITION_BITS;
    const Code *code = g_hash_table_lookup(python->codes, &id);
    if (!code && python->old_codes)
        code = g_hash_table_lookup(python->old_codes, &id);
    if (WORD_KIND(word) != WORD_PYTHON || !code || !*code->name)
        return false;

    Function function = {
        .name = stack_table_add_string(table, code->name),
        .file = stack_table_add_string(table, code->file),
        .start_line = code->lines.first_line <= INT32_MAX ? code->lines.first_line : 0,
    };
    uint32_t position = word & PYTHON_NO_POSITION;
    Frame frame = {
        .function = stack_table_add_function(table, function),
        .line = position == PYTHON_NO_POSITION ? 0 : python_line(&code->lines, position),
        .kind = FRAME_PYTHON,
    };
    *stack = stack_table_push(table, *stack, stack_table_add_frame(table, frame));
    return true;
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    return process->shared && push_shared_frames(process->shared, word, table, stack);
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/python.inc"
    ;
static const Walker WALKER = {RUNTIME_PYTHON, "python", "Python frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime PYTHON_RUNTIME = {
    .name = "Python",
    .walker = &WALKER,
    .max_processes = MAX_PYTHON_PROCESSES,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .on_record = on_record,
    .push_frames = push_frames,
    .push_shared_frames = push_shared_frames,
};
