#include "collector/store/hasher.h"

#include <xxhash.h>

#include "lib/base/reserve.h"

/* A spelled frame starts with these, and goes on with five texts. */
typedef struct {
    uint64_t offset;
    uint32_t line, start_line, kind;
} __attribute__((packed)) FrameNumbers;

struct Hasher {
    StackTable *table;
    GArray *frames, *stacks, *label_sets; /* of uint64_t, by id; 0 where not yet known */
    GArray *path;                         /* of StackId */
    GString *spelled;
};

uint64_t strong_hash(const char *bytes, size_t length)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)bytes, (gssize)length);
    uint64_t digest[4];
    g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){sizeof digest});
    return digest[0];
}

static uint64_t quick_hash(const void *bytes, size_t length)
{
    uint64_t hash = XXH3_64bits(bytes, length);
    return MAX(hash, FIRST_HASH);
}

void spell_text(GString *out, const char *text)
{
    g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

void frame_spell(const StackTable *table, FrameId id, GString *out)
{
    Frame frame = stack_table_frames(table)[id];
    Function function = stack_table_functions(table)[frame.function];
    FrameNumbers numbers = {frame.offset, frame.line, function.start_line, frame.kind};
    g_string_append_len(g_string_truncate(out, 0), (const char *)&numbers, sizeof numbers);
    const StringId texts[] = {function.name, function.system_name, function.file, frame.binary,
                              frame.build_id};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        spell_text(out, stack_table_string(table, texts[i]));
}

void label_set_spell(const StackTable *table, LabelSetId id, GString *out)
{
    g_string_truncate(out, 0);
    for (const LabelNode *nodes = stack_table_label_sets(table); id != NO_LABELS;
         id = nodes[id].rest) {
        const char *name = stack_table_string(table, nodes[id].name);
        const char *value = stack_table_string(table, nodes[id].value);
        g_string_prepend_len(out, value, (gssize)strlen(value) + 1);
        g_string_prepend_len(out, name, (gssize)strlen(name) + 1);
    }
}

Slice slice_take_text(Slice *slice)
{
    Slice text = {slice->bytes, strnlen(slice->bytes, slice->length)};
    size_t taken = MIN(text.length + 1, slice->length);
    *slice = (Slice){slice->bytes + taken, slice->length - taken};
    return text;
}

static StringId read_text(StackTable *table, Slice *data)
{
    Slice text = slice_take_text(data);
    return stack_table_add_bytes(table, text.bytes, text.length);
}

FrameId frame_read(StackTable *table, Slice data)
{
    FrameNumbers numbers = {0};
    size_t length = MIN(sizeof numbers, data.length);
    memcpy(&numbers, data.bytes, length);
    data = (Slice){data.bytes + length, data.length - length};

    Function function = {.start_line = numbers.start_line};
    function.name = read_text(table, &data);
    function.system_name = read_text(table, &data);
    function.file = read_text(table, &data);
    Frame frame = {stack_table_add_function(table, function), numbers.line,
                   numbers.kind < FRAME_KIND_COUNT ? numbers.kind : FRAME_NATIVE,
                   .offset = numbers.offset};
    frame.binary = read_text(table, &data);
    frame.build_id = read_text(table, &data);
    return stack_table_add_frame(table, frame);
}

LabelSetId label_set_read(StackTable *table, Slice data)
{
    LabelSetId set = NO_LABELS;
    while (data.length) {
        StringId name = read_text(table, &data);
        set = stack_table_add_label(table, set, name, read_text(table, &data));
    }
    return set;
}

Hasher *hasher_new(StackTable *table)
{
    Hasher *hasher = g_new(Hasher, 1);
    *hasher = (Hasher){
        .table = stack_table_ref(table),
        .frames = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .stacks = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .label_sets = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .path = g_array_new(FALSE, FALSE, sizeof(StackId)),
        .spelled = g_string_new(NULL),
    };
    return hasher;
}

bool hasher_reserve(const StackTable *table, GError **error)
{
    TableSize size = stack_table_size(table);
    return memory_reserve(((size_t)size.stacks + size.frames) * sizeof(uint64_t), error);
}

void hasher_free(Hasher *hasher)
{
    stack_table_unref(hasher->table);
    g_array_unref(hasher->frames);
    g_array_unref(hasher->stacks);
    g_array_unref(hasher->label_sets);
    g_array_unref(hasher->path);
    g_string_free(hasher->spelled, TRUE);
    g_free(hasher);
}

StackTable *hasher_table(const Hasher *hasher)
{
    return hasher->table;
}

static uint64_t *hash_at(GArray *hashes, uint32_t id)
{
    if (id >= hashes->len)
        g_array_set_size(hashes, id + 1);
    return &g_array_index(hashes, uint64_t, id);
}

uint64_t hasher_frame(Hasher *hasher, FrameId id)
{
    uint64_t *hash = hash_at(hasher->frames, id);
    if (!*hash) {
        frame_spell(hasher->table, id, hasher->spelled);
        *hash = quick_hash(hasher->spelled->str, hasher->spelled->len);
    }
    return *hash;
}

uint64_t hasher_label_set(Hasher *hasher, LabelSetId id)
{
    uint64_t *hash = hash_at(hasher->label_sets, id);
    if (!*hash && id != NO_LABELS) {
        label_set_spell(hasher->table, id, hasher->spelled);
        *hash = quick_hash(hasher->spelled->str, hasher->spelled->len);
    }
    return *hash;
}

uint64_t hasher_stack(Hasher *hasher, StackId id)
{
    const StackNode *nodes = stack_table_stacks(hasher->table);
    GArray *path = hasher->path;
    for (; id != STACK_ROOT && !*hash_at(hasher->stacks, id); id = nodes[id].caller)
        g_array_append_val(path, id);

    uint64_t hash = *hash_at(hasher->stacks, id);
    for (unsigned i = path->len; i-- > 0;) {
        id = g_array_index(path, StackId, i);
        uint64_t pair[] = {hash, hasher_frame(hasher, nodes[id].frame)};
        hash = *hash_at(hasher->stacks, id) = quick_hash(pair, sizeof pair);
    }
    g_array_set_size(path, 0);
    return hash;
}

uint64_t hasher_profile(Hasher *hasher, const Series *series, Span time, const GArray *samples)
{
    /* A sum, so that it does not matter how the samples are ordered or split. */
    uint64_t content = 0;
    for (unsigned i = 0; i < samples->len; i++) {
        Sample sample = g_array_index(samples, Sample, i);
        uint64_t pair[] = {hasher_stack(hasher, sample.stack),
                           hasher_label_set(hasher, sample.labels)};
        content += (XXH3_64bits(pair, sizeof pair) | 1) * (uint64_t)sample.value;
    }
    g_autoptr(GString) spelled = g_string_new(NULL);
    spell_text(spelled, series->sent_as ?: series->key);
    const int64_t numbers[] = {time.from, time.to, (int64_t)content};
    g_string_append_len(spelled, (const char *)numbers, sizeof numbers);
    return strong_hash(spelled->str, spelled->len);
}
