/* Gathers the sightings of each name that has more than one file or kind, and labels the functions
 * that sightings_resolve finds among them. */
#include "lib/profile/namesakes.h"

#include "lib/profile/intern.h"
#include "lib/profile/programs.h"
#include "lib/profile/sightings.h"
#include "lib/profile/source_path.h"

#define KERNEL_PLACE "kernel"
#define NO_PLACE "no file"

/* Past this many parts, a label has the whole path. */
#define MAX_LABEL_PARTS 16

typedef struct {
    StringId name, symbol, file, binary, build_id;
    uint32_t start_line, kind;
} SightingKey;

typedef struct {
    Sighting sighting; /* first, as sightings_resolve reorders pointers to it */
    const char *label;
} Entry;

struct Namesakes {
    StackTable *strings;
    InternArray keys;
    GPtrArray *entries;  /* by the id of their key */
    GHashTable *by_name; /* of GPtrArray of Entry; only the names that have sightings */
    GHashTable *labels;  /* a set */
    bool went_by_calls;

    char *selected_by;    /* the last text that is no label here */
    GHashTable *selected; /* the labels that it stands for, with NULL for a name's only function */
};

/* One table, and what is used of it. */
typedef struct {
    const StackTable *table;
    unsigned side; /* a bit */
    bool *stacks, *frames;
} Input;

static Input input_new(const StackTable *table, const Profile *profile, unsigned side)
{
    TableSize size = stack_table_size(table);
    const StackNode *nodes = stack_table_stacks(table);
    Input input = {table, side, g_new0(bool, size.stacks), g_new0(bool, size.frames)};
    for (unsigned i = 0; profile && i < profile->samples->len; i++)
        input.stacks[profile_samples(profile)[i].stack] |= profile_samples(profile)[i].value != 0;
    for (StackId id = size.stacks - 1; id > STACK_ROOT; id--)
        if (!profile || input.stacks[id])
            input.stacks[id] = input.stacks[nodes[id].caller] = input.frames[nodes[id].frame] =
                true;
    return input;
}

static const Function *function_of(const StackTable *table, FrameId frame)
{
    return &stack_table_functions(table)[stack_table_frames(table)[frame].function];
}

static const char *name_of(const StackTable *table, FrameId frame)
{
    return stack_table_string(table, function_of(table, frame)->name);
}

static const char *file_of(const StackTable *table, FrameId frame)
{
    return stack_table_string(table, function_of(table, frame)->file);
}

static const char *keep(Namesakes *namesakes, const char *text)
{
    return stack_table_string(namesakes->strings, stack_table_add_string(namesakes->strings, text));
}

static FrameKind kind_of(const StackTable *table, FrameId frame)
{
    FrameKind kind = stack_table_frames(table)[frame].kind;
    return kind == FRAME_INLINED ? FRAME_NATIVE : kind;
}

/* Most names have one file, or none and one kind, and need no more thought. */
static void find_shared_names(Namesakes *namesakes, const Input *inputs, unsigned count)
{
    g_autoptr(GHashTable) origins = g_hash_table_new(g_str_hash, g_str_equal);
    for (const Input *input = inputs; input < inputs + count; input++) {
        const StackTable *table = input->table;
        TableSize size = stack_table_size(table);
        g_autofree uint32_t *kinds_seen = g_new0(uint32_t, size.functions);
        for (FrameId id = 1; id < size.frames; id++) {
            uint32_t *seen = &kinds_seen[stack_table_frames(table)[id].function];
            FrameKind kind = kind_of(table, id);
            if (!input->frames[id] || *seen >> kind & 1)
                continue;
            *seen |= 1U << kind;
            const char *name = name_of(table, id), *file = file_of(table, id);
            const char *origin = *file ? file : frame_kind_name(kind);
            const char *first = g_hash_table_lookup(origins, name);
            if (!first)
                g_hash_table_insert(origins, (char *)name, (char *)origin);
            else if (*name && !g_str_equal(first, origin) &&
                     !g_hash_table_contains(namesakes->by_name, name))
                g_hash_table_insert(namesakes->by_name, (char *)keep(namesakes, name),
                                    g_ptr_array_new());
        }
    }
}

static SightingKey key_of(Namesakes *namesakes, const StackTable *table, FrameId id)
{
    const Frame *frame = &stack_table_frames(table)[id];
    const Function *function = function_of(table, id);
    StringId texts[] = {function->name, function->system_name, function->file, frame->binary,
                        frame->build_id};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        texts[i] = stack_table_add_string(namesakes->strings, stack_table_string(table, texts[i]));
    return (SightingKey){texts[0],   texts[1], texts[2], texts[3], texts[4], function->start_line,
                         frame->kind};
}

static Entry *entry_new(Namesakes *namesakes, SightingKey key)
{
    const StackTable *strings = namesakes->strings;
    bool is_library;
    g_autofree char *path = source_path_clean(stack_table_string(strings, key.file));
    g_autofree char *path_key = source_path_key(path, &is_library);
    Entry *entry = g_new0(Entry, 1);
    entry->sighting = (Sighting){
        .name = stack_table_string(strings, key.name),
        .symbol = stack_table_string(strings, key.symbol),
        .path = keep(namesakes, path),
        .key = keep(namesakes, path_key),
        .binary = stack_table_string(strings, key.binary),
        .build_id = stack_table_string(strings, key.build_id),
        .start_line = key.start_line,
        .kind = key.kind,
        .is_library = is_library,
        .is_astray = true,
        .program = (uint64_t)key.build_id << 32,
    };
    return entry;
}

static void entry_free(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->sighting.callers, g_array_unref);
    g_free(entry);
}

/* Returns each frame's entry, counting from 1. */
static uint32_t *add_sightings(Namesakes *namesakes, const Input *input)
{
    const StackTable *table = input->table;
    uint32_t count = stack_table_size(table).frames, *numbers = g_new0(uint32_t, count);
    for (FrameId id = 1; id < count; id++) {
        GPtrArray *of_name =
            input->frames[id] ? g_hash_table_lookup(namesakes->by_name, name_of(table, id)) : NULL;
        if (!of_name)
            continue;
        SightingKey key = key_of(namesakes, table, id);
        uint32_t index = intern_add(&namesakes->keys, &key);
        if (index == namesakes->entries->len) {
            g_ptr_array_add(namesakes->entries, entry_new(namesakes, key));
            g_ptr_array_add(of_name, namesakes->entries->pdata[index]);
        }
        Sighting *sighting = namesakes->entries->pdata[index];
        sighting->sides |= input->side;
        sighting->is_astray &= line_is_astray(stack_table_frames(table)[id].line, key.start_line);
        numbers[id] = index + 1;
    }
    return numbers;
}

typedef struct {
    uint32_t entry;
    StringId caller;
} Call;

static void add_callers(Namesakes *namesakes, const Input *input, const uint32_t *numbers,
                        InternArray *calls)
{
    const StackTable *table = input->table;
    const StackNode *nodes = stack_table_stacks(table);
    TableSize size = stack_table_size(table);
    g_autofree StringId *names = g_new0(StringId, size.frames);
    for (StackId id = 1; id < size.stacks; id++) {
        if (!input->stacks[id] || !numbers[nodes[id].frame])
            continue;
        FrameId caller = nodes[id].caller == STACK_ROOT ? 0 : nodes[nodes[id].caller].frame;
        if (!names[caller])
            names[caller] = stack_table_add_string(namesakes->strings, name_of(table, caller));
        Call call = {numbers[nodes[id].frame] - 1, names[caller]};
        uint32_t known = calls->count;
        if (intern_add(calls, &call) < known)
            continue;
        Sighting *sighting = namesakes->entries->pdata[call.entry];
        if (!sighting->callers)
            sighting->callers = g_array_new(FALSE, FALSE, sizeof(StringId));
        g_array_append_val(sighting->callers, call.caller);
    }
}

static void add_file_names(GHashTable *sides, const Input *input)
{
    for (FrameId id = 1; id < stack_table_size(input->table).frames; id++) {
        if (!input->frames[id])
            continue;
        char *name = (char *)source_path_base(file_of(input->table, id));
        unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(sides, name));
        g_hash_table_insert(sides, name, GUINT_TO_POINTER(known | input->side));
    }
}

static void gather(Namesakes *namesakes, const Input *inputs, unsigned count)
{
    bool is_comparison = inputs[0].side != inputs[count - 1].side;
    g_autoptr(Programs) programs = programs_new();
    g_autoptr(GHashTable) file_sides = g_hash_table_new(g_str_hash, g_str_equal);
    InternArray calls = INTERN_ARRAY_OF(Call);
    for (const Input *input = inputs; input < inputs + count; input++) {
        g_autofree uint32_t *numbers = add_sightings(namesakes, input);
        programs_add(programs, input->table, input->stacks, input->side);
        if (is_comparison) {
            add_callers(namesakes, input, numbers, &calls);
            add_file_names(file_sides, input);
        }
    }
    intern_clear(&calls);
    programs_finish(programs);

    for (unsigned i = 0; i < namesakes->entries->len; i++) {
        Sighting *sighting = namesakes->entries->pdata[i];
        sighting->file_sides =
            GPOINTER_TO_UINT(g_hash_table_lookup(file_sides, source_path_base(sighting->path)));
        if (!sighting->program && !sighting->is_library) {
            sighting->program = programs_find(programs, sighting->key);
            namesakes->went_by_calls = true;
        }
    }
}

static const char *place_without_file(FrameKind kind, const char *binary)
{
    return kind == FRAME_KERNEL ? KERNEL_PLACE : *binary ? source_path_base(binary) : NO_PLACE;
}

#define SHARED_TAIL GUINT_TO_POINTER(UINT32_MAX)

/* Each end of a path, to the one function that has it, counting from 1, or to SHARED_TAIL. */
static GHashTable *index_tails(Sighting *const *sightings, uint32_t count)
{
    GHashTable *tails = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < count; i++) {
        void *function = GUINT_TO_POINTER(sightings[i]->function + 1);
        const char *tail;
        for (unsigned parts = 1; parts <= MAX_LABEL_PARTS && !sightings[i]->is_guest &&
                                 (tail = source_path_tail(sightings[i]->path, parts));
             parts++) {
            void *other = g_hash_table_lookup(tails, tail);
            g_hash_table_insert(tails, (char *)tail,
                                other && other != function ? SHARED_TAIL : function);
        }
    }
    return tails;
}

static const char *place_of(const Sighting *sighting, GHashTable *tails)
{
    if (!*sighting->path)
        return place_without_file(sighting->kind, sighting->binary);
    const char *tail;
    for (unsigned parts = source_path_is_index(sighting->path) ? 2 : 1;
         parts <= MAX_LABEL_PARTS && (tail = source_path_tail(sighting->path, parts)); parts++)
        if (g_hash_table_lookup(tails, tail) != SHARED_TAIL)
            return tail;
    return sighting->path;
}

/* A function is known by its first sighting, which has the file that defines it. */
static void label_functions(Namesakes *namesakes, Sighting **sightings, uint32_t count)
{
    sightings_resolve(sightings, count);
    bool is_one = true;
    for (uint32_t i = 0; i < count; i++)
        is_one &= sightings[i]->function == 0;
    if (is_one)
        return;

    g_autoptr(GHashTable) tails = index_tails(sightings, count);
    for (uint32_t i = 0; i < count; i++) {
        Entry *entry = (Entry *)sightings[i], *first = (Entry *)sightings[sightings[i]->function];
        if (entry == first) {
            g_autofree char *label =
                g_strdup_printf("%s (%s)", sightings[i]->name, place_of(sightings[i], tails));
            entry->label = keep(namesakes, label);
            g_hash_table_add(namesakes->labels, (char *)entry->label);
        }
        entry->label = first->label;
    }
}

/* Clears the inputs. */
static Namesakes *from_inputs(Input *inputs, unsigned count)
{
    Namesakes *namesakes = g_new(Namesakes, 1);
    *namesakes = (Namesakes){
        .strings = stack_table_new(),
        .keys = INTERN_ARRAY_OF(SightingKey),
        .entries = g_ptr_array_new_with_free_func(entry_free),
        .by_name =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        .labels = g_hash_table_new(g_str_hash, g_str_equal),
        .selected = g_hash_table_new(NULL, NULL),
    };
    find_shared_names(namesakes, inputs, count);
    if (g_hash_table_size(namesakes->by_name))
        gather(namesakes, inputs, count);
    for (unsigned i = 0; i < count; i++) {
        g_free(inputs[i].stacks);
        g_free(inputs[i].frames);
    }

    GHashTableIter names;
    g_hash_table_iter_init(&names, namesakes->by_name);
    for (GPtrArray *entries; g_hash_table_iter_next(&names, NULL, (void **)&entries);)
        label_functions(namesakes, (Sighting **)entries->pdata, entries->len);
    return namesakes;
}

Namesakes *namesakes_new(const Profile *const *profiles, unsigned count, unsigned first_side)
{
    g_autofree Input *inputs = g_new(Input, count);
    for (unsigned i = 0; i < count; i++)
        inputs[i] = input_new(profiles[i]->table, profiles[i], i < first_side ? 1 : 2);
    return from_inputs(inputs, count);
}

Namesakes *namesakes_of_table(const StackTable *table)
{
    Input input = input_new(table, NULL, 1);
    return from_inputs(&input, 1);
}

bool namesakes_went_by_calls(const Namesakes *namesakes)
{
    return namesakes->went_by_calls;
}

void namesakes_free(Namesakes *namesakes)
{
    g_free(namesakes->selected_by);
    g_hash_table_unref(namesakes->selected);
    g_hash_table_unref(namesakes->labels);
    g_hash_table_unref(namesakes->by_name);
    g_ptr_array_unref(namesakes->entries);
    intern_clear(&namesakes->keys);
    stack_table_unref(namesakes->strings);
    g_free(namesakes);
}

const char *namesakes_label(Namesakes *namesakes, const StackTable *table, FrameId frame)
{
    const GPtrArray *entries = g_hash_table_size(namesakes->labels)
                                   ? g_hash_table_lookup(namesakes->by_name, name_of(table, frame))
                                   : NULL;
    if (!entries || !((Entry *)entries->pdata[0])->label)
        return NULL;
    SightingKey key = key_of(namesakes, table, frame);
    uint32_t index = intern_find(&namesakes->keys, &key);
    return index == INTERN_MISSING ? NULL : ((Entry *)namesakes->entries->pdata[index])->label;
}

bool label_is_possible(const char *text)
{
    return g_str_has_suffix(text, ")") && strstr(text, " (");
}

/* What is in the brackets if `text` is a label for this name, else NULL. Free it. */
static char *place_in(const char *text, const char *name)
{
    size_t length = strlen(name);
    if (!g_str_has_prefix(text, name) || !g_str_has_prefix(text + length, " (") ||
        !g_str_has_suffix(text, ")"))
        return NULL;
    return g_strndup(text + length + 2, strlen(text) - length - 3);
}

static bool place_fits(const char *place, const char *path, FrameKind kind, const char *binary)
{
    return *path ? source_path_ends_with(path, place)
                 : g_str_equal(place, place_without_file(kind, binary));
}

bool label_fits_frame(const char *text, const StackTable *table, FrameId id)
{
    const Frame *frame = &stack_table_frames(table)[id];
    g_autofree char *place = place_in(text, name_of(table, id));
    return place && place_fits(place, file_of(table, id), frame->kind,
                               stack_table_string(table, frame->binary));
}

static void select_by_place(Namesakes *namesakes, const char *text, const char *place,
                            const GPtrArray *entries)
{
    g_free(namesakes->selected_by);
    namesakes->selected_by = g_strdup(text);
    g_hash_table_remove_all(namesakes->selected);
    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        const Sighting *sighting = &entry->sighting;
        if (!sighting->is_guest &&
            place_fits(place, sighting->path, sighting->kind, sighting->binary))
            g_hash_table_add(namesakes->selected, (char *)entry->label);
    }
}

bool namesakes_select(Namesakes *namesakes, const char *text, const StackTable *table,
                      FrameId frame)
{
    const char *name = name_of(table, frame);
    g_autofree char *place = place_in(text, name);
    if (!place)
        return false;
    const GPtrArray *entries = g_hash_table_lookup(namesakes->by_name, name);
    if (!entries)
        return label_fits_frame(text, table, frame);
    const char *label = namesakes_label(namesakes, table, frame);
    if (g_hash_table_contains(namesakes->labels, text))
        return g_strcmp0(label, text) == 0;
    if (g_strcmp0(text, namesakes->selected_by) != 0)
        select_by_place(namesakes, text, place, entries);
    return g_hash_table_contains(namesakes->selected, label);
}
