#include "agent/runtimes/python/python.h"

#include <bpf/bpf.h>

#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/python/python_layouts.h"
#include "agent/runtimes/python/python_lines.h"

#define CODE_CACHE_BYTES ((size_t)12 << 20)

#define FINAL_RELEASE 0xf

static const RuntimeFrame COLLECTOR_FRAME = {"[garbage collector]", "", .kind = FRAME_PYTHON};

/* A code object. `bytes` has its line table, then its name and its file as C strings. */
typedef struct {
    uint32_t minor, first_line, line_table_size;
    char bytes[];
} Code;

typedef struct {
    Programs *programs;
    FrameCache *codes;
} Python;

/* With a new seed, the kernel describes each code object again when it next meets it. */
static void change_seed(Python *python)
{
    uint64_t seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf_map_update_elem(programs_map(python->programs, "python_seed"), &(uint32_t){0}, &seed, 0);
}

static void *start(Programs *programs)
{
    Python *python = g_new0(Python, 1);
    python->programs = programs;
    python->codes = frame_cache_new(CODE_CACHE_BYTES);
    change_seed(python);
    return python;
}

static void stop(void *shared)
{
    Python *python = shared;
    frame_cache_free(python->codes);
    g_free(python);
}

static bool exports(const Binary *binary, ExportName name)
{
    return binary_export(binary, name).address;
}

static const Mapping *detect(const AddressSpace *space)
{
    return runtime_find_export(space, EXPORT_Py_GetVersion);
}

/* As PY_VERSION_HEX, or 0 before 3.8. Until 3.11 a version shows only in the functions it added. */
static uint32_t version_of(const Binary *binary)
{
    if (exports(binary, EXPORT_Py_Version))
        return binary_export(binary, EXPORT_Py_Version).value;
    if (exports(binary, EXPORT_Py_NewRef))
        return 0x030a00f0;
    if (exports(binary, EXPORT_PyCMethod_New))
        return 0x030900f0;
    return exports(binary, EXPORT_PyCode_NewWithPosOnlyArgs) ? 0x030800f0 : 0;
}

/* Names the build if its layout is unknown. */
static char *describe_unsupported(const Binary *binary, uint32_t version)
{
    unsigned major = version >> 24, minor = version >> 16 & 0xff;
    const char *oddity = NULL;
    if (!version)
        return g_strdup("Python before 3.8");
    if (major != 3 || !python_layout(minor))
        oddity = "";
    else if ((version >> 4 & 0xf) != FINAL_RELEASE)
        oddity = " (a pre-release)";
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
    if (bpf_map_update_elem(processes_fd(process), &process->link.key, &settings, BPF_ANY)) {
        runtime_process_set_problem(process, "Python shows only native frames: %s",
                                    g_strerror(errno));
        return false;
    }
    g_clear_pointer(&process->problem, g_free);
    process->link.kind = RUNTIME_PYTHON;
    return true;
}

static void detach(RuntimeProcess *process)
{
    if (process->link.kind)
        bpf_map_delete_elem(processes_fd(process), &process->link.key);
}

static void append_text(GString *out, struct python_text text, const uint8_t *bytes, size_t room)
{
    Cursor cursor = {{bytes, MIN(text.size, room)}};
    while (text.width >= 1 && text.width <= sizeof(gunichar) && cursor.rest.size) {
        gunichar character = cursor_uint(&cursor, text.width);
        g_string_append_unichar(out,
                                character && g_unichar_validate(character) ? character : 0xfffd);
    }
    g_string_append_c(out, '\0');
}

static void on_record(void *shared, const void *bytes, size_t size)
{
    Python *python = shared;
    const struct python_code_record *record = bytes;
    FrameKey key = {.word = record->id};
    if (frame_cache_find(python->codes, key))
        return;
    Code code = {record->minor, record->first_line,
                 size - offsetof(struct python_code_record, line_table)};
    g_autoptr(GString) value = g_string_new_len((const char *)&code, sizeof code);
    g_string_append_len(value, (const char *)record->line_table, code.line_table_size);
    append_text(value, record->name, record->name_bytes, sizeof record->name_bytes);
    append_text(value, record->file, record->file_bytes, sizeof record->file_bytes);
    frame_cache_add(python->codes, key, value->str, value->len);
    if (frame_cache_trim(python->codes))
        change_seed(python);
}

static bool push_shared_frames(void *shared, uint64_t word, StackTable *table, StackId *stack)
{
    const Python *python = shared;
    if (WORD_KIND(word) != WORD_PYTHON)
        return false;
    uint64_t id = WORD_VALUE(word) >> PYTHON_POSITION_BITS;
    if (id == PYTHON_COLLECTOR) {
        *stack = runtime_push_frame(table, *stack, &COLLECTOR_FRAME);
        return true;
    }
    const Code *code = frame_cache_find(python->codes, (FrameKey){.word = id});
    if (!code || !code->bytes[code->line_table_size])
        return false;

    PythonLines lines = {code->minor,
                         code->first_line,
                         {(const uint8_t *)code->bytes, code->line_table_size},
                         code->line_table_size == PYTHON_LINE_TABLE_BYTES};
    const char *name = code->bytes + code->line_table_size;
    uint32_t position = word & PYTHON_NO_POSITION;
    uint32_t start_line = code->first_line <= INT32_MAX ? code->first_line : 0;
    RuntimeFrame frame = {
        .name = name,
        .file = name + strlen(name) + 1,
        .start_line = start_line,
        .line = position == PYTHON_NO_POSITION   ? 0
                : position == PYTHON_NOT_STARTED ? start_line
                                                 : python_line(&lines, position),
        .kind = FRAME_PYTHON,
    };
    *stack = runtime_push_frame(table, *stack, &frame);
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
