#include "lib/formats/jfr_chunk.h"

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "lib/profile/intern.h"

#define HEADER_BYTES 68
#define MAX_NESTING 16

/* Classes can nest so that a few bytes take any number of steps. Real chunks need under 10. */
#define MAX_STEPS_PER_BYTE 100

enum {
    EVENT_METADATA,
    EVENT_CONSTANTS
};

typedef struct {
    uint64_t class_id, key;
} ConstantKey;

struct JfrChunk {
    const uint8_t *start, *end;
    JfrTimes times;
    JfrMetadata *metadata;
    InternArray constants;
    GPtrArray *constant_values; /* where each one's bytes are */
    int64_t steps_left;
    GString *text;
};

void jfr_chunk_free(JfrChunk *chunk)
{
    g_clear_pointer(&chunk->metadata, jfr_metadata_free);
    intern_clear(&chunk->constants);
    g_ptr_array_unref(chunk->constant_values);
    g_string_free(chunk->text, TRUE);
    g_free(chunk);
}

const JfrMetadata *jfr_chunk_metadata(const JfrChunk *chunk)
{
    return chunk->metadata;
}

JfrTimes jfr_chunk_times(const JfrChunk *chunk)
{
    return chunk->times;
}

bool jfr_chunk_check(const JfrChunk *chunk, GError **error)
{
    return chunk->steps_left > 0 ||
           fail_with(error, KILN_ERROR_LIMIT, "reading takes over the limit of %d steps a byte",
                     MAX_STEPS_PER_BYTE);
}

static void skip_value(JfrChunk *chunk, JfrInput *input, const JfrClass *type, unsigned depth);

static void skip_element(JfrChunk *chunk, JfrInput *input, const JfrField *field, unsigned depth)
{
    if (--chunk->steps_left <= 0)
        jfr_input_fail(input);
    else if (field->pooled)
        jfr_input_varint(input);
    else
        skip_value(chunk, input, field->type, depth + 1);
}

static void skip_field(JfrChunk *chunk, JfrInput *input, const JfrField *field, unsigned depth)
{
    for (uint32_t count = field->array ? jfr_input_count(input) : 1; count && !input->failed;
         count--)
        skip_element(chunk, input, field, depth);
}

static void read_string(JfrChunk *chunk, JfrInput *input, GString *text, uint64_t *key,
                        bool *pooled)
{
    const uint8_t *start = input->at;
    *pooled = !jfr_input_string(input, text, key);
    chunk->steps_left -= (input->at - start) / 8;
}

static void skip_value(JfrChunk *chunk, JfrInput *input, const JfrClass *type, unsigned depth)
{
    static const unsigned SIZES[] = {[JFR_BYTE] = 1, [JFR_FLOAT] = 4, [JFR_DOUBLE] = 8};
    uint64_t key;
    bool pooled;
    if (!type || depth > MAX_NESTING)
        jfr_input_fail(input);
    else if (type->encoding == JFR_VARINT)
        jfr_input_varint(input);
    else if (type->encoding == JFR_STRING)
        read_string(chunk, input, NULL, &key, &pooled);
    else if (type->encoding != JFR_STRUCT)
        jfr_input_skip(input, SIZES[type->encoding]);
    else
        for (unsigned i = 0; i < type->fields->len && !input->failed; i++)
            skip_field(chunk, input, &g_array_index(type->fields, JfrField, i), depth);
}

/* Gives the event at `offset`, from just after its type, and moves past it. */
static bool read_event(const JfrChunk *chunk, size_t *offset, uint64_t *type, JfrInput *body)
{
    if (*offset >= (size_t)(chunk->end - chunk->start))
        return false;
    const uint8_t *start = chunk->start + *offset;
    *body = (JfrInput){start, chunk->end};
    uint64_t size = jfr_input_varint(body);
    *type = jfr_input_varint(body);
    if (body->failed || size < (uint64_t)(body->at - start) ||
        size > (uint64_t)(chunk->end - start))
        return false;
    body->end = start + size;
    *offset += size;
    return true;
}

bool jfr_chunk_next_event(const JfrChunk *chunk, size_t *offset, JfrValue *event)
{
    *offset = MAX(*offset, HEADER_BYTES);
    uint64_t type;
    for (JfrInput body; read_event(chunk, offset, &type, &body);) {
        *event = (JfrValue){jfr_metadata_class(chunk->metadata, type), body.at};
        if (type > EVENT_CONSTANTS && event->type)
            return true;
    }
    return false;
}

static bool index_constants(JfrChunk *chunk, JfrInput *input)
{
    for (int i = 0; i < 3; i++) /* start time, duration and the distance to the one before */
        jfr_input_varint(input);
    jfr_input_skip(input, 1); /* why it was written */

    for (uint32_t pools = jfr_input_count(input); pools && !input->failed; pools--) {
        uint64_t class_id = jfr_input_varint(input);
        const JfrClass *type = jfr_metadata_class(chunk->metadata, class_id);
        for (uint32_t count = jfr_input_count(input); count && !input->failed; count--) {
            ConstantKey key = {class_id, jfr_input_varint(input)};
            if (intern_add(&chunk->constants, &key) == chunk->constant_values->len)
                g_ptr_array_add(chunk->constant_values, (void *)input->at);
            skip_value(chunk, input, type, 0);
            if (!memory_check(count, NULL))
                return false;
        }
    }
    return !input->failed;
}

static bool read_contents(JfrChunk *chunk, size_t metadata_offset)
{
    uint64_t type;
    JfrInput body;
    if (!read_event(chunk, &metadata_offset, &type, &body) || type != EVENT_METADATA)
        return false;
    chunk->metadata = jfr_metadata_read(&body);
    if (!chunk->metadata)
        return false;

    size_t offset = HEADER_BYTES;
    while (read_event(chunk, &offset, &type, &body))
        if (type == EVENT_CONSTANTS && !index_constants(chunk, &body))
            return false;
    return chunk->start + offset == chunk->end;
}

static bool read_chunk(JfrChunk *chunk, JfrInput *file, GError **error)
{
    JfrInput header = *file;
    const uint8_t *magic = jfr_input_skip(&header, sizeof JFR_MAGIC);
    unsigned major = jfr_input_fixed(&header, 2), minor = jfr_input_fixed(&header, 2);
    uint64_t size = jfr_input_fixed(&header, 8);
    jfr_input_skip(&header, 8); /* the last constants; a scan finds them all */
    uint64_t metadata_offset = jfr_input_fixed(&header, 8);
    chunk->times.start = jfr_input_fixed(&header, 8);
    chunk->times.duration = jfr_input_fixed(&header, 8);
    jfr_input_skip(&header, 8); /* the start in ticks */
    chunk->times.ticks_per_second = jfr_input_fixed(&header, 8);

    bool is_chunk = magic && memcmp(magic, JFR_MAGIC, sizeof JFR_MAGIC) == 0;
    bool known_version = major == 2 || header.failed;
    chunk->start =
        is_chunk && known_version && size > HEADER_BYTES ? jfr_input_skip(file, size) : NULL;
    if (!chunk->start) {
        jfr_input_fail(file);
        if (is_chunk && !known_version)
            return fail_with(error, KILN_ERROR_INVALID,
                             "has the format version %u.%u; only 2, from JDK 11 on, is read", major,
                             minor);
        return fail_with(error, KILN_ERROR_INVALID, "%s",
                         is_chunk || !magic ? "is cut off, or was still being written"
                                            : "is not JFR data");
    }

    chunk->end = chunk->start + size;
    chunk->steps_left = size * MAX_STEPS_PER_BYTE;
    return (chunk->times.ticks_per_second > 0 && read_contents(chunk, metadata_offset)) ||
           fail_with(error, KILN_ERROR_INVALID, "is damaged");
}

JfrChunk *jfr_chunk_read(JfrInput *file, GError **error)
{
    g_autoptr(JfrChunk) chunk = g_new(JfrChunk, 1);
    *chunk = (JfrChunk){.constants = INTERN_ARRAY_OF(ConstantKey),
                        .constant_values = g_ptr_array_new(),
                        .text = g_string_new(NULL)};
    return read_chunk(chunk, file, error) ? g_steal_pointer(&chunk) : NULL;
}

static JfrValue find_constant(JfrChunk *chunk, const JfrClass *type, uint64_t key)
{
    uint32_t index =
        type ? intern_find(&chunk->constants, &(ConstantKey){type->id, key}) : INTERN_MISSING;
    if (index == INTERN_MISSING)
        return (JfrValue){0};
    return (JfrValue){type, chunk->constant_values->pdata[index], index + 1};
}

/* Leaves `input` at the field's bytes. */
static const JfrField *seek_field(JfrChunk *chunk, JfrValue value, const char *name,
                                  JfrInput *input)
{
    *input = (JfrInput){value.at, chunk->end};
    for (unsigned i = 0; value.type && i < value.type->fields->len && !input->failed; i++) {
        const JfrField *field = &g_array_index(value.type->fields, JfrField, i);
        if (g_str_equal(field->name, name))
            return --chunk->steps_left > 0 ? field : NULL;
        chunk->steps_left--; /* an empty array takes no step of its own */
        skip_field(chunk, input, field, 0);
    }
    return NULL;
}

static JfrValue element_at(JfrChunk *chunk, const JfrField *field, JfrInput input)
{
    if (field->pooled)
        return find_constant(chunk, field->type, jfr_input_varint(&input));
    return (JfrValue){field->type, input.at};
}

JfrValue jfr_field(JfrChunk *chunk, JfrValue value, const char *name)
{
    JfrInput input;
    const JfrField *field = seek_field(chunk, value, name, &input);
    return field && !field->array ? element_at(chunk, field, input) : (JfrValue){0};
}

int64_t jfr_integer(JfrChunk *chunk, JfrValue value, const char *name)
{
    JfrValue field = jfr_field(chunk, value, name);
    JfrInput input = {field.at, chunk->end};
    JfrEncoding encoding = field.type ? field.type->encoding : JFR_STRUCT;
    return encoding == JFR_VARINT ? jfr_input_varint(&input)
           : encoding == JFR_BYTE ? jfr_input_fixed(&input, 1)
                                  : 0;
}

const char *jfr_text(JfrChunk *chunk, JfrValue value, const char *name)
{
    JfrValue field = jfr_field(chunk, value, name);
    if (field.type && field.type->fields->len == 1)
        field = jfr_field(chunk, field, g_array_index(field.type->fields, JfrField, 0).name);

    g_string_truncate(chunk->text, 0);
    bool pooled = true;
    for (int hops = 0; hops < 2 && pooled && field.type && field.type->encoding == JFR_STRING;
         hops++) {
        uint64_t key;
        read_string(chunk, &(JfrInput){field.at, chunk->end}, chunk->text, &key, &pooled);
        if (pooled)
            field = find_constant(chunk, field.type, key);
    }
    return text_from_java(chunk->text->str);
}

void jfr_each(JfrChunk *chunk, JfrValue value, const char *name,
              void (*visit)(JfrValue element, void *data), void *data)
{
    JfrInput input;
    const JfrField *field = seek_field(chunk, value, name, &input);
    if (!field || !field->array)
        return;
    for (uint32_t count = jfr_input_count(&input); count && !input.failed; count--) {
        visit(element_at(chunk, field, input), data);
        skip_element(chunk, &input, field, 0);
    }
}
