/* Builds, lines and first lines serve only to tell namesakes apart. Where they are not needed for
 * that, they go, and each rollout's tree is then the same as the last one's. */
#include "collector/store/outline_frames.h"

#include "lib/profile/intern.h"
#include "lib/profile/sightings.h"
#include "lib/profile/source_path.h"
#include "lib/profile/stack_map.h"

/* A frame in any build. */
typedef struct {
    FunctionId function;
    StringId binary;
    uint32_t line;
    uint16_t kind, has_build;
} Shape;

typedef struct {
    uint32_t shape;
    StringId build_id;
} Numbered;

struct OutlineFrames {
    StackTable *table;
    bool joins_builds;
    InternArray shapes;
    GArray *numbered;
};

OutlineFrames *outline_frames_new(StackTable *table, bool joins_builds)
{
    OutlineFrames *frames = g_new(OutlineFrames, 1);
    *frames = (OutlineFrames){table, joins_builds, INTERN_ARRAY_OF(Shape),
                              g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Numbered)), 1)};
    return frames;
}

void outline_frames_free(OutlineFrames *frames)
{
    intern_clear(&frames->shapes);
    g_array_unref(frames->numbered);
    g_free(frames);
}

static FunctionId copy_function(StackTable *to, StackMap *strings, Function function)
{
    function.name = stack_map_string(strings, function.name);
    function.system_name = stack_map_string(strings, function.system_name);
    function.file = stack_map_string(strings, function.file);
    return stack_table_add_function(to, function);
}

/* Namesakes are told apart by whether their lines are astray, so one line stands for all such. */
static uint32_t line_standing_for(uint32_t line, uint32_t start_line)
{
    if (!line_is_astray(line, start_line))
        return 0;
    return start_line > 1 ? 1 : UINT32_MAX;
}

void outline_frames_add(OutlineFrames *frames, StackTable *from, uint32_t *numbers)
{
    TableSize size = stack_table_size(from);
    const Function *functions = stack_table_functions(from);
    g_autoptr(StackMap) strings = stack_map_new(from, frames->table);
    g_autofree FunctionId *copies = g_new0(FunctionId, size.functions);
    const Frame *frame = stack_table_frames(from);
    for (FrameId id = 0; id < size.frames; id++, frame++) {
        if (!numbers[id])
            continue;
        FunctionId *copy = &copies[frame->function];
        if (frame->function && !*copy)
            *copy = copy_function(frames->table, strings, functions[frame->function]);
        Shape shape = {*copy, stack_map_string(strings, frame->binary),
                       line_standing_for(frame->line, functions[frame->function].start_line),
                       frame->kind, frame->build_id != 0};
        Numbered numbered = {intern_add(&frames->shapes, &shape),
                             stack_map_string(strings, frame->build_id)};
        numbers[id] = frames->numbered->len;
        g_array_append_val(frames->numbered, numbered);
    }
}

static const Function *function_of(const OutlineFrames *frames, const Shape *shape)
{
    return &stack_table_functions(frames->table)[shape->function];
}

/* For each string, whether it names functions of several files, or of none and several kinds. */
static bool *find_namesakes(const OutlineFrames *frames)
{
    uint32_t count = stack_table_size(frames->table).strings;
    bool *is_shared = g_new0(bool, count);
    g_autofree uint32_t *origins = g_new0(uint32_t, count);
    const Shape *shapes = frames->shapes.entries;
    for (const Shape *shape = shapes; shape < shapes + frames->shapes.count; shape++) {
        const Function *function = function_of(frames, shape);
        uint32_t origin = function->file ?: UINT32_MAX - shape->kind;
        is_shared[function->name] |=
            function->name && origins[function->name] && origins[function->name] != origin;
        origins[function->name] = origin;
    }
    return is_shared;
}

/* Adds the entry. True if it was not there. */
static bool is_new(InternArray *array, const void *entry)
{
    uint32_t known = array->count;
    return intern_add(array, entry) == known;
}

typedef struct {
    uint32_t group, member;
} Pair;

/* Numbers the shapes that have one name, binary and name of a file, and counts each group's files.
 * Shapes with no namesake or no file are in group 0. */
static uint32_t *group_shapes(const OutlineFrames *frames, const bool *is_shared, uint32_t *files)
{
    typedef struct {
        StringId name, binary, file_name;
    } Group;
    g_autoptr(StackTable) texts = stack_table_new();
    g_autofree StringId *file_names = g_new0(StringId, stack_table_size(frames->table).strings);
    InternArray groups = INTERN_ARRAY_OF(Group), seen = INTERN_ARRAY_OF(Pair);
    uint32_t *numbers = g_new0(uint32_t, frames->shapes.count);
    const Shape *shape = frames->shapes.entries;
    for (uint32_t id = 0; id < frames->shapes.count; id++, shape++) {
        const Function *function = function_of(frames, shape);
        if (!is_shared[function->name] || !function->file)
            continue;
        StringId *file_name = &file_names[function->file];
        if (!*file_name) {
            g_autofree char *path =
                source_path_clean(stack_table_string(frames->table, function->file));
            *file_name = stack_table_add_string(texts, source_path_base(path));
        }
        numbers[id] = 1 + intern_add(&groups, &(Group){function->name, shape->binary, *file_name});
        files[numbers[id]] += is_new(&seen, &(Pair){numbers[id], function->file});
    }
    intern_clear(&groups);
    intern_clear(&seen);
    return numbers;
}

/* Two files of one name are taken for one file that has moved, unless a build has both. So for each
 * shape: whether its binary has such files, and no one build of it has them all. */
static bool *find_moved(const OutlineFrames *frames, const bool *is_shared)
{
    uint32_t count = frames->shapes.count;
    g_autofree uint32_t *files = g_new0(uint32_t, count + 1);
    g_autofree uint32_t *groups = group_shapes(frames, is_shared, files);
    g_autoptr(GArray) files_in_build = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    InternArray builds = INTERN_ARRAY_OF(Pair), seen = INTERN_ARRAY_OF(Pair);
    for (uint32_t number = 1; number < frames->numbered->len; number++) {
        Numbered numbered = g_array_index(frames->numbered, Numbered, number);
        uint32_t group = groups[numbered.shape];
        if (files[group] < 2)
            continue;
        uint32_t build = intern_add(&builds, &(Pair){group, numbered.build_id});
        StringId file = function_of(frames, (Shape *)frames->shapes.entries + numbered.shape)->file;
        g_array_set_size(files_in_build, builds.count);
        if (is_new(&seen, &(Pair){build, file}) &&
            ++g_array_index(files_in_build, uint32_t, build) == files[group])
            files[group] = 0;
    }
    intern_clear(&builds);
    intern_clear(&seen);
    bool *has_moved = g_new(bool, count);
    for (uint32_t id = 0; id < count; id++)
        has_moved[id] = files[groups[id]] > 1;
    return has_moved;
}

/* Lines from another file go to the function that starts on the same line in their build. So this
 * marks the names that a binary has in two files which could both be that. */
static void mark_rivals(const OutlineFrames *frames, const bool *is_shared, bool *has_rival)
{
    typedef struct {
        StringId name, binary;
        uint32_t start_line, rank;
    } Host;
    const StackTable *table = frames->table;
    g_autofree StringId *files = g_new0(StringId, frames->shapes.count); /* by host */
    InternArray hosts = INTERN_ARRAY_OF(Host);
    const Shape *shapes = frames->shapes.entries;
    for (const Shape *shape = shapes; shape < shapes + frames->shapes.count; shape++) {
        const Function *function = function_of(frames, shape);
        const char *path = stack_table_string(table, function->file);
        if (!is_shared[function->name] || !function->start_line || !*path || shape->line ||
            name_is_global(stack_table_string(table, function->name), path))
            continue;
        Host host = {function->name, shape->binary, function->start_line, source_path_role(path)};
        StringId *file = &files[intern_add(&hosts, &host)];
        has_rival[function->name] |= *file && *file != function->file;
        *file = function->file;
    }
    intern_clear(&hosts);
}

/* For each shape, the first that a view could not tell from it. */
static uint32_t *join_shapes(const OutlineFrames *frames, const bool *is_shared)
{
    typedef struct {
        StringId name, file, binary;
        uint16_t kind, has_build;
    } Key;
    uint32_t count = frames->shapes.count, *joined = g_new(uint32_t, count);
    g_autofree uint32_t *firsts = g_new(uint32_t, count);
    InternArray keys = INTERN_ARRAY_OF(Key);
    const Shape *shape = frames->shapes.entries;
    for (uint32_t id = 0; id < count; id++, shape++) {
        const Function *function = function_of(frames, shape);
        uint32_t known = keys.count;
        uint32_t key = intern_add(&keys, &(Key){function->name, function->file, shape->binary,
                                                shape->kind, shape->has_build});
        if (key == known)
            firsts[key] = id;
        joined[id] = is_shared[function->name] ? id : firsts[key];
    }
    intern_clear(&keys);
    return joined;
}

static FrameId add_frame(StackTable *table, const Shape *shape, StringId build_id)
{
    return stack_table_add_frame(
        table, (Frame){shape->function, shape->line, shape->kind, shape->binary, build_id});
}

static void join_builds(const OutlineFrames *frames, FrameId *ids)
{
    StackTable *table = frames->table;
    const Shape *shapes = frames->shapes.entries;
    g_autofree bool *is_shared = find_namesakes(frames), *has_moved = find_moved(frames, is_shared);
    g_autofree bool *has_rival = g_new0(bool, stack_table_size(table).strings);
    mark_rivals(frames, is_shared, has_rival);
    g_autofree uint32_t *joined = join_shapes(frames, is_shared);
    g_autofree FrameId *by_shape = g_new0(FrameId, frames->shapes.count);
    /* A name in a binary takes the first build that it was seen in. */
    g_autofree StringId *builds = g_new(StringId, frames->shapes.count);
    InternArray names = INTERN_ARRAY_OF(Pair);
    for (uint32_t number = 1; number < frames->numbered->len; number++) {
        Numbered numbered = g_array_index(frames->numbered, Numbered, number);
        uint32_t id = joined[numbered.shape];
        const Shape *shape = &shapes[id];
        StringId name = function_of(frames, shape)->name;
        if (has_moved[id] || has_rival[name] || !shape->has_build) {
            by_shape[id] = add_frame(table, shape, numbered.build_id);
        } else if (!by_shape[id]) {
            uint32_t known = names.count, place = intern_add(&names, &(Pair){name, shape->binary});
            builds[place] = place == known ? numbered.build_id : builds[place];
            by_shape[id] = add_frame(table, shape, builds[place]);
        }
        ids[number] = by_shape[id];
    }
    intern_clear(&names);
}

FrameId *outline_frames_take(OutlineFrames *frames)
{
    FrameId *ids = g_new0(FrameId, frames->numbered->len);
    if (frames->joins_builds)
        join_builds(frames, ids);
    for (uint32_t number = 1; !frames->joins_builds && number < frames->numbered->len; number++) {
        Numbered numbered = g_array_index(frames->numbered, Numbered, number);
        ids[number] = add_frame(frames->table, (Shape *)frames->shapes.entries + numbered.shape,
                                numbered.build_id);
    }
    g_array_set_size(frames->numbered, 1);
    intern_clear(&frames->shapes);
    frames->shapes = INTERN_ARRAY_OF(Shape);
    return ids;
}
