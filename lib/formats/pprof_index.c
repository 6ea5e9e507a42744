#include "lib/formats/pprof_index.h"

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/formats/description.h"
#include "lib/formats/unit_names.h"
#include "lib/profile/id_cache.h"
#include "lib/profile/intern.h"
#include "lib/profile/selector.h"
#include "proto/pprof.pb-c.h"

/* The entries of one kind, found by the file's own ids, which need not be dense. */
typedef struct {
    InternArray ids;
    GArray *entries;
} Directory;

typedef struct {
    uint64_t start, file_offset;
    StringId binary, build_id;
    FrameKind kind;
} Mapping;

typedef struct {
    uint32_t first, count; /* in `frames` */
} Location;

struct PprofIndex {
    ProfileFile *file;
    FileBuilder *builder;
    GArray *strings; /* of StringId */
    GArray *frames;  /* of FrameId */
    Directory mappings, functions, locations;
    uint64_t numbers[PPROF_DEFAULT_TYPE + 1]; /* the file's integer fields */
    size_t type_count, lost_functions, lost_mappings;
    Selector *dropped_names; /* NULL if no frames are dropped */
    IdCache drop_verdicts;
};

static Directory directory_new(size_t entry_size)
{
    return (Directory){INTERN_ARRAY_OF(uint64_t), g_array_new(FALSE, FALSE, entry_size)};
}

static void directory_clear(Directory *directory)
{
    intern_clear(&directory->ids);
    g_array_unref(directory->entries);
}

static void directory_add(Directory *directory, uint64_t id, const void *entry)
{
    intern_append(&directory->ids, &id);
    g_array_append_vals(directory->entries, entry, 1);
}

static const void *directory_find(const Directory *directory, uint64_t id)
{
    /* Most writers count from 1. */
    const uint64_t *ids = directory->ids.entries;
    uint32_t at = id - 1 < directory->ids.count && ids[id - 1] == id
                      ? id - 1
                      : intern_find((InternArray *)&directory->ids, &id);
    if (at == INTERN_MISSING)
        return NULL;
    return directory->entries->data + (size_t)at * g_array_get_element_size(directory->entries);
}

void pprof_index_free(PprofIndex *index)
{
    g_array_unref(index->strings);
    g_array_unref(index->frames);
    directory_clear(&index->mappings);
    directory_clear(&index->functions);
    directory_clear(&index->locations);
    g_clear_pointer(&index->dropped_names, selector_free);
    id_cache_clear(&index->drop_verdicts);
    g_free(index);
}

StringId pprof_index_string(const PprofIndex *index, int64_t number)
{
    return (uint64_t)number < index->strings->len ? g_array_index(index->strings, StringId, number)
                                                  : 0;
}

static const char *text_of(const PprofIndex *index, int64_t number)
{
    return stack_table_string(index->file->table, pprof_index_string(index, number));
}

static bool read_strings_and_numbers(PprofIndex *index, GBytes *bytes, GError **error)
{
    ProtoFields field = proto_fields_start(bytes);
    while (proto_fields_next(&field)) {
        if (field.number == PPROF_STRING && field.data) {
            if (!memory_reserve(field.value, error))
                return false;
            StringId id =
                stack_table_add_bytes(index->file->table, (const char *)field.data, field.value);
            g_array_append_val(index->strings, id);
        } else if (field.number < G_N_ELEMENTS(index->numbers) && !field.data) {
            index->numbers[field.number] = field.value;
        }
        index->type_count += field.number == PPROF_SAMPLE_TYPE;
    }
    if (field.damaged || !index->strings->len)
        return fail_with(error, KILN_ERROR_INVALID, "the pprof data is cut off or damaged");
    if (!index->type_count)
        return fail_with(error, KILN_ERROR_INVALID, "the pprof data has no sample types");
    return index->type_count <= MAX_FILE_TYPES ||
           fail_with(error, KILN_ERROR_LIMIT, "%zu sample types are over the limit of %d",
                     index->type_count, MAX_FILE_TYPES);
}

static void add_type(PprofIndex *index, const Pprof__ValueType *type)
{
    ProfileFile *file = index->file;
    const char *given = type ? text_of(index, type->name) : "";
    const char *unit = type ? text_of(index, type->unit) : "";
    Profile *profile = profile_file_add(file, *given ? given : "samples", unit);
    profile->pod_time = MAX((int64_t)index->numbers[PPROF_DURATION], 0);
    profile->from = MAX((int64_t)index->numbers[PPROF_TIME], 0);
    if (profile->from)
        profile->to = profile->from + MIN(profile->pod_time, INT64_MAX - profile->from);
}

static void add_mapping(PprofIndex *index, const Pprof__Mapping *mapping)
{
    if (!mapping)
        return;
    bool is_kernel = g_str_has_prefix(text_of(index, mapping->file), "[kernel");
    directory_add(&index->mappings, mapping->id,
                  &(Mapping){mapping->start, mapping->file_offset,
                             pprof_index_string(index, mapping->file),
                             pprof_index_string(index, mapping->build_id),
                             is_kernel ? FRAME_KERNEL : FRAME_NATIVE});
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? line : 0;
}

static void add_function(PprofIndex *index, const Pprof__Function *message)
{
    if (!message)
        return;
    Function function = {
        pprof_index_string(index, message->name), pprof_index_string(index, message->system_name),
        pprof_index_string(index, message->file), line_number(message->start_line)};
    index->lost_functions += (uint64_t)message->name >= index->strings->len;
    FunctionId id = file_builder_function(index->builder, function);
    directory_add(&index->functions, message->id, &id);
}

static void add_location(PprofIndex *index, const Pprof__Location *message)
{
    if (!message)
        return;
    const Mapping *found = directory_find(&index->mappings, message->mapping_id);
    Mapping mapping = found ? *found : (Mapping){0};
    Location location = {index->frames->len, MAX(message->n_lines, 1)};

    for (size_t depth = 0; depth < location.count; depth++) {
        const Pprof__Line *line =
            message->n_lines ? message->lines[location.count - 1 - depth] : NULL;
        const FunctionId *function =
            line ? directory_find(&index->functions, line->function_id) : NULL;
        index->lost_functions += line && line->function_id && !function;
        Frame frame = {.kind = depth ? FRAME_INLINED : mapping.kind,
                       .binary = mapping.binary,
                       .build_id = mapping.build_id};
        if (function && *function) {
            frame.function = *function;
            frame.line = line_number(line->line);
        } else {
            index->lost_mappings += message->mapping_id && !found;
            frame.offset = message->address - mapping.start + mapping.file_offset;
        }
        FrameId id = stack_table_add_frame(index->file->table, frame);
        g_array_append_val(index->frames, id);
    }
    directory_add(&index->locations, message->id, &location);
}

/* Two passes, since locations refer to the others and fields may come in any order. */
static bool read_entries(PprofIndex *index, GBytes *bytes, GError **error)
{
    g_autoptr(ProtoArena) arena = proto_arena_new();
    size_t count = 0;
    for (ProtoFields field = proto_fields_start(bytes); proto_fields_next(&field);) {
        if (field.number == PPROF_SAMPLE_TYPE)
            add_type(index, proto_fields_unpack(&field, &pprof__value_type__descriptor, arena));
        else if (field.number == PPROF_MAPPING)
            add_mapping(index, proto_fields_unpack(&field, &pprof__mapping__descriptor, arena));
        else if (field.number == PPROF_FUNCTION)
            add_function(index, proto_fields_unpack(&field, &pprof__function__descriptor, arena));
        if (!memory_check(++count, error))
            return false;
    }
    for (ProtoFields field = proto_fields_start(bytes); proto_fields_next(&field);) {
        if (field.number != PPROF_LOCATION)
            continue;
        add_location(index, proto_fields_unpack(&field, &pprof__location__descriptor, arena));
        if (!memory_reserve(0, error))
            return false;
    }
    return true;
}

/* The type that the file names, else the last, as in pprof itself. */
static void choose_default_type(PprofIndex *index)
{
    ProfileFile *file = index->file;
    const char *name = text_of(index, index->numbers[PPROF_DEFAULT_TYPE]);
    if (!g_ptr_array_find(file->profiles, profile_file_pick(file, name, NULL),
                          &file->default_index))
        file->default_index = file->profiles->len - 1;
}

/* pprof keeps comments when it merges or rescales files, so one counts only while the file's own
 * fields agree with it. */
static void read_description(PprofIndex *index)
{
    const char *text = NULL;
    for (StringId i = 0; i < index->strings->len; i++) {
        if (!g_str_has_prefix(text_of(index, i), PPROF_DESCRIPTION))
            continue;
        if (text)
            return;
        text = text_of(index, i) + strlen(PPROF_DESCRIPTION);
    }

    Profile *profile = index->file->profiles->pdata[0];
    g_autoptr(Profile) described = profile_new(profile->type, profile->table);
    if (text && description_apply(span_of_string(text), described) &&
        g_str_equal(described->type.name, profile->type.name) &&
        g_str_equal(unit_usual_name(described->type.unit), profile->type.unit) &&
        described->from == profile->from && pprof_duration(described) == profile->pod_time) {
        index->file->profiles->pdata[0] = g_steal_pointer(&described);
        profile_free(profile);
    }
}

static Selector *dropped_names_new(const char *drop, const char *keep)
{
    g_autoptr(Selector) selector = selector_new();
    bool usable =
        *drop && strlen(drop) + strlen(keep) <= MAX_SELECTOR_BYTES &&
        selector_add(selector, "name", MATCH_REGEX, (const char *[]){drop, NULL}, NULL) &&
        selector_add(selector, "name", MATCH_NOT_REGEX, (const char *[]){keep, NULL}, NULL);
    return usable ? g_steal_pointer(&selector) : NULL;
}

PprofIndex *pprof_index_new(GBytes *bytes, ProfileFile *file, FileBuilder *builder, GError **error)
{
    g_autoptr(PprofIndex) index = g_new(PprofIndex, 1);
    *index = (PprofIndex){file,
                          builder,
                          g_array_new(FALSE, FALSE, sizeof(StringId)),
                          g_array_new(FALSE, FALSE, sizeof(FrameId)),
                          directory_new(sizeof(Mapping)),
                          directory_new(sizeof(FunctionId)),
                          directory_new(sizeof(Location))};
    if (!read_strings_and_numbers(index, bytes, error) || !read_entries(index, bytes, error))
        return NULL;
    choose_default_type(index);
    read_description(index);
    if (index->lost_functions)
        profile_file_warn(file, "frames that refer to a missing function show with no name: %zu",
                          index->lost_functions);
    if (index->lost_mappings)
        profile_file_warn(file, "frames that refer to a missing mapping show as [unknown]: %zu",
                          index->lost_mappings);
    index->dropped_names = dropped_names_new(text_of(index, index->numbers[PPROF_DROP_FRAMES]),
                                             text_of(index, index->numbers[PPROF_KEEP_FRAMES]));
    return g_steal_pointer(&index);
}

const FrameId *pprof_index_frames(const PprofIndex *index, uint64_t id, uint32_t *count)
{
    const Location *location = directory_find(&index->locations, id);
    if (!location)
        return NULL;
    *count = location->count;
    return &g_array_index(index->frames, FrameId, location->first);
}

/* The patterns are written for names with no argument list. */
static char *name_without_arguments(const char *name)
{
    name += *name == '.';
    const char *end = name;
    while ((end = strchr(end, '(')) &&
           (g_str_has_prefix(end, "(anonymous namespace)") ||
            (end - name >= 8 && g_str_has_prefix(end - 8, "operator()"))))
        end++;
    return g_strndup(name, end ? (size_t)(end - name) : strlen(name));
}

static bool is_dropped(PprofIndex *index, FrameId frame)
{
    enum {
        UNKNOWN,
        KEEP,
        DROP
    };
    const StackTable *table = index->file->table;
    StringId name = stack_table_functions(table)[stack_table_frames(table)[frame].function].name;
    uint32_t *verdict = id_cache_at(&index->drop_verdicts, name, stack_table_size(table).strings);
    if (*verdict == UNKNOWN) {
        g_autofree char *text = name_without_arguments(stack_table_string(table, name));
        Labels labels = {&(Label){"name", text}, 1};
        *verdict = name && selector_matches(index->dropped_names, &labels) ? DROP : KEEP;
    }
    return *verdict == DROP;
}

size_t pprof_index_prune(PprofIndex *index, const FrameId *frames, size_t count)
{
    if (!index->dropped_names)
        return count;
    /* Matches above the first frame of the program's own stay, or the whole stack would go. */
    size_t kept = 0;
    while (kept < count && is_dropped(index, frames[kept]))
        kept++;
    while (kept < count && !is_dropped(index, frames[kept]))
        kept++;
    return kept;
}
