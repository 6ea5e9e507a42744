#include "tests/replay/player/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/symbols/binary_private.h"
#include "tests/replay/player/maps.h"
#include "tests/replay/player/replaced.h"
#include "tests/replay/player/walker.h"

#define EXPORT_TEXT(name) #name,
static const char *const EXPORT_TEXTS[] = {EXPORT_NAMES(EXPORT_TEXT)};

typedef struct {
    Binary *binary;
    bool parsed;
    bool is_data; /* it is not mapped as code */
    GArray *rows, *rules;
    const char *path; /* in the case */
    json_t *names;    /* by offset: [[name, kind, line], ...] */
} File;

static Symbolizer *symbolizer;
static GHashTable *parsed_files; /* by source or image; they serve all cases */
static GHashTable *open_files;   /* by Binary */
static File *being_parsed;
static const json_t *this_case;
static json_t *opened_modules;

static File *file_new(Binary *binary)
{
    File *file = g_rc_box_new(File);
    *file = (File){binary, false, false, g_array_new(false, false, sizeof(struct unwind_row)),
                   g_array_new(false, false, sizeof(struct unwind_rule))};
    return file;
}

static void file_clear(void *data)
{
    File *file = data;
    binary_unref(file->binary);
    g_array_unref(file->rows);
    g_array_unref(file->rules);
    json_decref(file->names);
}

static void file_unref(void *file)
{
    g_rc_box_release_full(file, file_clear);
}

static void on_unwind_table(Binary *binary, const struct unwind_row *rows, size_t row_count,
                            const struct unwind_rule *rules, size_t rule_count, void *data)
{
    g_array_append_vals(being_parsed->rows, rows, row_count);
    g_array_append_vals(being_parsed->rules, rules, rule_count);
}

Symbolizer *files_start(void)
{
    parsed_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_unref);
    open_files = g_hash_table_new_full(NULL, NULL, NULL, file_unref);
    return symbolizer = symbolizer_new(&(SymbolizerOptions){.on_unwind_table = on_unwind_table});
}

void files_stop(void)
{
    g_hash_table_unref(open_files);
    g_hash_table_unref(parsed_files);
    symbolizer_free(symbolizer);
}

void files_wait(void)
{
    for (symbolizer_dispatch(symbolizer); symbolizer_busy(symbolizer);
         symbolizer_dispatch(symbolizer))
        poll(&(struct pollfd){symbolizer_fd(symbolizer), POLLIN}, 1, 100);
}

static int open_image(const char *base64)
{
    size_t size;
    g_autofree uint8_t *bytes = g_base64_decode(base64, &size);
    int fd = memfd_create("image", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, bytes, size), ==, size);
    return fd;
}

static File *parse(const char *path, const json_t *saved)
{
    const char *source = json_string_at(saved, "source");
    const char *key = source ? source : json_string_at(saved, "image");
    File *file = g_hash_table_lookup(parsed_files, key);
    if (!file) {
        int fd = source ? open(source, O_RDONLY | O_CLOEXEC) : open_image(key);
        g_autoptr(GError) error = NULL;
        file = file_new(symbolizer_open(symbolizer, &(BinaryFile){fd, -1, path}, &error));
        g_assert_no_error(error);
        close(fd);
        file->parsed = true;
        being_parsed = file;
        __real_binary_request_unwind_table(file->binary);
        files_wait();
        g_hash_table_insert(parsed_files, g_strdup(key), file);
    }
    json_decref(file->names);
    file->names = json_object();
    return g_rc_box_acquire(file);
}

static json_int_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

static File *restore(const char *path, const json_t *saved)
{
    File *file = file_new(binary_new(symbolizer, path));
    file->names = json_incref(json_at(saved, "names"));
    Binary *binary = file->binary;
    binary->inspected = true;
    binary->segment_count = json_array_size(json_at(saved, "segments"));
    binary->segments = g_new(LoadSegment, binary->segment_count);
    size_t i;
    const json_t *item;
    json_array_foreach (json_at(saved, "segments"), i, item)
        binary->segments[i] =
            (LoadSegment){number_at(item, 0), number_at(item, 1), number_at(item, 2)};
    for (i = 0; i < EXPORT_COUNT; i++) {
        item = json_object_get(json_at(saved, "exports"), EXPORT_TEXTS[i]);
        binary->exports[i] = (Export){number_at(item, 0), number_at(item, 1), number_at(item, 2)};
    }
    json_array_foreach (json_at(saved, "rows"), i, item) {
        struct unwind_row row = {number_at(item, 0), i};
        struct unwind_rule rule = {
            .kind = number_at(item, 1),
            .cfa_offset = number_at(item, 2),
            .fp_offset = number_at(item, 3),
            .ra_offset = number_at(item, 4),
            .reg = number_at(item, 5),
            .addend = number_at(item, 6),
        };
        g_array_append_val(file->rows, row);
        g_array_append_val(file->rules, rule);
    }
    return file;
}

/* A file that is mapped several times is one binary. */
static Binary *earlier_binary(const AddressSpace *space, unsigned index)
{
    for (unsigned i = 0; i < index; i++) {
        const MappedFile *earlier = space->mappings[i].file;
        if (earlier && g_str_equal(earlier->path, space->mappings[index].file->path))
            return earlier->binary;
    }
    return NULL;
}

void files_open(const json_t *files, AddressSpace *space)
{
    for (unsigned i = 0; i < space->count; i++) {
        MappedFile *mapped = space->mappings[i].file;
        if (!mapped || mapped->binary)
            continue;
        Binary *earlier = earlier_binary(space, i);
        if (earlier) {
            mapped->binary = binary_ref(earlier);
            continue;
        }
        const json_t *saved = json_object_get(files, mapped->path);
        File *file = (json_at(saved, "segments") ? restore : parse)(mapped->path, saved);
        file->path = mapped->path;
        file->is_data = false;
        mapped->binary = binary_ref(file->binary);
        g_hash_table_insert(open_files, file->binary, file);
    }
}

json_t *files_begin(const json_t *saved)
{
    this_case = saved;
    return opened_modules = json_object();
}

/* By its last part, since a case keeps no folders. */
static File *find_or_open(const char *path, const json_t *saved)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, open_files);
    for (File *file; g_hash_table_iter_next(&iterator, NULL, (void **)&file);)
        if (g_str_has_suffix(file->path, strrchr(path, '/')))
            return file;
    File *file = (json_at(saved, "segments") ? restore : parse)(path, saved);
    file->path = g_intern_string(path);
    file->is_data = true;
    g_hash_table_insert(open_files, file->binary, file);
    return file;
}

ModuleFile __wrap_module_file_open(const RuntimeProcess *process, uint64_t address)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64, address);
    g_autofree char *maps = g_strdup(json_string_at(this_case, "all_maps"));
    MappingReport report;
    if (maps && maps_text_find(maps, address, &report) && report.inode) {
        g_autoptr(json_t) live = json_pack("{ss}", "source", report.path);
        const File *file = find_or_open(strrchr(report.path, '/'), live);
        uint64_t position = address - report.start + report.offset;
        json_object_set_new(opened_modules, key, json_pack("[sI]", file->path, position));
        return (ModuleFile){binary_ref(file->binary), position};
    }
    const json_t *module = json_object_get(json_at(this_case, "modules"), key);
    const char *path = json_string_value(json_array_get(module, 0));
    if (!path)
        return (ModuleFile){0};
    const File *file = find_or_open(path, json_object_get(json_at(this_case, "files"), path));
    return (ModuleFile){binary_ref(file->binary), number_at(module, 1)};
}

void files_load_tables(Binaries *binaries, CodeMap *code_map)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, open_files);
    for (File *file; g_hash_table_iter_next(&iterator, NULL, (void **)&file);) {
        UnwindRows rows = {(void *)file->rows->data, file->rows->len, (void *)file->rules->data,
                           file->rules->len};
        binaries_set_table(binaries, file->binary, &rows);
        code_map_table_settled(code_map, file->binary);
    }
}

/* Those in the lines that a search has read. One with no information ends each run of them. */
static json_t *searched_rows(const File *file, void *table)
{
    json_t *rows = json_array();
    const struct table_header *header = table ? replay_lookup(table, &(uint32_t){0}) : NULL;
    bool last_was_read = false;
    for (unsigned i = 0; header && i < file->rows->len; i++) {
        const struct unwind_row *row = &g_array_index(file->rows, struct unwind_row, i);
        const struct unwind_rule *rule = &g_array_index(file->rules, struct unwind_rule, row->rule);
        bool was_read = maps_was_read(table, (header->rows_start + i) / TABLE_LINE_WORDS);
        if (was_read)
            json_array_append_new(rows, json_pack("[Iiiiiii]", (json_int_t)row->address, rule->kind,
                                                  rule->cfa_offset, rule->fp_offset,
                                                  rule->ra_offset, rule->reg, rule->addend));
        else if (last_was_read)
            json_array_append_new(rows, json_pack("[I]", (json_int_t)row->address));
        last_was_read = was_read;
    }
    return rows;
}

static json_t *derive(const File *file, const Binaries *binaries)
{
    const Binary *binary = file->binary;
    json_t *segments = json_array(), *exports = json_object();
    for (size_t i = 0; i < binary->segment_count; i++) {
        const LoadSegment *segment = &binary->segments[i];
        json_array_append_new(segments,
                              json_pack("[III]", segment->offset, segment->address, segment->size));
    }
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        const Export *export = &binary->exports[i];
        if (export->address)
            json_object_set_new(exports, EXPORT_TEXTS[i],
                                json_pack("[III]", export->address, export->size, export->value));
    }
    void *table = file->is_data ? NULL : maps_value("tables", binaries_table(binaries, binary));
    return json_pack("{so so so sO}", "segments", segments, "exports", exports, "rows",
                     searched_rows(file, table), "names", file->names);
}

json_t *files_derive(const Binaries *binaries)
{
    json_t *files = json_object();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, open_files);
    for (File *file; g_hash_table_iter_next(&iterator, NULL, (void **)&file);)
        json_object_set_new(files, file->path, derive(file, binaries));
    return files;
}

void files_close(void)
{
    g_hash_table_remove_all(open_files);
}

void __wrap_binary_request_unwind_table(Binary *binary)
{
}

bool __wrap_binary_resolve(Binary *binary, uint64_t offset)
{
    const File *file = g_hash_table_lookup(open_files, binary);
    return !file->parsed || __real_binary_resolve(binary, offset);
}

/* The names of the frames from `caller` to `stack`. */
static json_t *names_above(const StackTable *table, StackId caller, StackId stack)
{
    json_t *names = json_array();
    for (; stack != caller; stack = stack_table_stacks(table)[stack].caller) {
        const Frame *frame = &stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
        const char *name =
            stack_table_string(table, stack_table_functions(table)[frame->function].name);
        json_array_insert_new(names, 0, json_pack("[sii]", name, frame->kind, frame->line));
    }
    return names;
}

StackId __wrap_binary_push_frames(Binary *binary, uint64_t offset, StackTable *table,
                                  StackId caller)
{
    const File *file = g_hash_table_lookup(open_files, binary);
    g_autofree char *key = g_strdup_printf("%" PRIx64, offset);
    if (file->parsed) {
        StackId stack = __real_binary_push_frames(binary, offset, table, caller);
        json_object_set_new(file->names, key, names_above(table, caller, stack));
        return stack;
    }
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(file->names, key), i, item) {
        const char *name = json_string_value(json_array_get(item, 0));
        RuntimeFrame frame = {name, "", .line = number_at(item, 2), .kind = number_at(item, 1)};
        caller = runtime_push_frame(table, caller, &frame);
    }
    return caller;
}
