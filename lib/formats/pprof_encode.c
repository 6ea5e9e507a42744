/* Protobuf messages add up when joined, so the file is written as many small Profile messages. */
#include "lib/formats/pprof.h"

#include "lib/base/gzip.h"
#include "lib/base/reserve.h"
#include "lib/formats/description.h"
#include "lib/formats/number_label.h"
#include "lib/formats/pprof_index.h"
#include "lib/profile/intern.h"
#include "lib/profile/stack_map.h"
#include "proto/pprof.pb-c.h"

/* The default, 6, takes longer than merging a thousand profiles does. */
#define GZIP_LEVEL 1

#define KERNEL_BINARY "[kernel.kallsyms]"

/* Each mapping gets an address range of its own, as pprof tells them apart by address. */
#define MAPPING_BYTES (UINT64_C(1) << 40)

typedef struct {
    StringId binary, build_id;
} MappingKey;

/* A location is a real frame and those inlined into it: a chain, like a stack. */
typedef struct {
    uint32_t outer; /* 0 for the real frame */
    FrameId frame;
} Chain;

/* String and function ids in the file are those of the table, which holds only what is used. */
typedef struct {
    StackTable *table;
    Sink *out;
    InternArray mappings, chains;
    uint32_t *chain_of_stack; /* the chain that ends at each stack's leaf */
    StackId *below_chain;     /* the stack that called that chain */
    bool *chain_used;
    uint64_t *locations; /* of one sample */
} Writer;

static void writer_clear(Writer *writer)
{
    g_free(writer->locations);
    intern_clear(&writer->mappings);
    intern_clear(&writer->chains);
    g_free(writer->chain_of_stack);
    g_free(writer->below_chain);
    g_free(writer->chain_used);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Writer, writer_clear)

static void write_part(Writer *writer, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    GString *text = writer->out->text;
    size_t used = text->len;
    g_string_set_size(text, used + pprof__profile__get_packed_size(&part));
    pprof__profile__pack(&part, (uint8_t *)text->str + used);
    sink_flow(writer->out);
}

#define WRITE_ONE(writer, field, message)                                                          \
    write_part(writer, (Pprof__Profile){.n_##field = 1, .field = (typeof(message) *[]){&(message)}})

static void find_chains(Writer *writer)
{
    uint32_t count = stack_table_size(writer->table).stacks;
    const StackNode *stacks = stack_table_stacks(writer->table);
    const Frame *frames = stack_table_frames(writer->table);
    writer->chain_of_stack = g_new0(uint32_t, count);
    writer->below_chain = g_new0(StackId, count);
    writer->locations = g_new(uint64_t, count);
    g_autofree uint32_t *alone = g_new0(uint32_t, stack_table_size(writer->table).frames);
    intern_append(&writer->chains, &(Chain){0, UINT32_MAX});

    for (StackId id = 1; id < count; id++) {
        StackNode node = stacks[id];
        bool joins = node.caller != STACK_ROOT && frames[node.frame].kind == FRAME_INLINED &&
                     frames[node.frame].function && frames[stacks[node.caller].frame].function;
        Chain chain = {joins ? writer->chain_of_stack[node.caller] : 0, node.frame};
        if (!joins && !alone[node.frame])
            alone[node.frame] = intern_append(&writer->chains, &chain);
        writer->chain_of_stack[id] =
            joins ? intern_add(&writer->chains, &chain) : alone[node.frame];
        writer->below_chain[id] = joins ? writer->below_chain[node.caller] : node.caller;
    }
    writer->chain_used = g_new0(bool, writer->chains.count);
}

static GArray *label_messages(StackTable *table, LabelSetId set)
{
    const LabelNode *nodes = stack_table_label_sets(table);
    GArray *labels = g_array_new(FALSE, FALSE, sizeof(Pprof__Label));
    for (; set != NO_LABELS; set = nodes[set].rest) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.name = nodes[set].name;
        const char *unit = number_label_unit(table, set);
        if (unit && span_to_integer(span_of_string(stack_table_string(table, nodes[set].value)),
                                    &label.number))
            label.number_unit = stack_table_add_string(table, unit);
        else
            label.text = nodes[set].value;
        if (label.name)
            g_array_append_val(labels, label);
    }
    return labels;
}

/* protobuf-c takes repeated messages as an array of pointers. */
static void *pointers_to(GArray *messages)
{
    void **pointers = g_new(void *, messages->len);
    for (size_t i = 0; i < messages->len; i++)
        pointers[i] = messages->data + i * g_array_get_element_size(messages);
    return pointers;
}

static void write_sample(Writer *writer, Sample sample)
{
    size_t depth = 0;
    for (StackId id = sample.stack; id != STACK_ROOT; id = writer->below_chain[id]) {
        uint64_t chain = writer->chain_of_stack[id];
        writer->chain_used[chain] = true;
        writer->locations[depth++] = chain;
    }
    g_autoptr(GArray) labels = label_messages(writer->table, sample.labels);
    g_autofree Pprof__Label **label_pointers = pointers_to(labels);

    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.n_location_ids = depth;
    message.location_ids = writer->locations;
    message.n_values = 1;
    message.values = &sample.value;
    message.n_labels = labels->len;
    message.labels = label_pointers;
    WRITE_ONE(writer, samples, message);
}

static uint64_t mapping_for(Writer *writer, const Frame *frame)
{
    MappingKey key = {frame->binary, frame->build_id};
    if (frame->kind == FRAME_KERNEL)
        key.binary = stack_table_add_string(writer->table, KERNEL_BINARY);
    return key.binary || key.build_id ? intern_add(&writer->mappings, &key) + 1 : 0;
}

static void write_location(Writer *writer, uint32_t id)
{
    const Chain *chains = writer->chains.entries;
    const Frame *frame = NULL;
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Pprof__Line));
    uint32_t link = id;
    do {
        frame = &stack_table_frames(writer->table)[chains[link].frame];
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = frame->function;
        line.line = frame->line;
        if (frame->function)
            g_array_append_val(lines, line);
    } while ((link = chains[link].outer));
    g_autofree Pprof__Line **line_pointers = pointers_to(lines);

    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = id;
    message.mapping_id = mapping_for(writer, frame);
    message.address = message.mapping_id * MAPPING_BYTES + frame->offset;
    message.n_lines = lines->len;
    message.lines = line_pointers;
    WRITE_ONE(writer, locations, message);
}

static void write_mappings(Writer *writer)
{
    const MappingKey *keys = writer->mappings.entries;
    for (uint32_t i = 0; i < writer->mappings.count; i++) {
        Pprof__Mapping message = PPROF__MAPPING__INIT;
        message.id = i + 1;
        message.start = message.id * MAPPING_BYTES;
        message.limit = message.start + MAPPING_BYTES - 1;
        message.file = keys[i].binary;
        message.build_id = keys[i].build_id;
        /* Or pprof would take names from whatever file has this path where it runs. */
        message.has_functions = true;
        WRITE_ONE(writer, mappings, message);
    }
}

static void write_functions(Writer *writer)
{
    const Function *functions = stack_table_functions(writer->table);
    for (FunctionId id = 1; id < stack_table_size(writer->table).functions; id++) {
        Pprof__Function message = PPROF__FUNCTION__INIT;
        message.id = id;
        message.name = functions[id].name;
        message.system_name = functions[id].system_name;
        message.file = functions[id].file;
        message.start_line = functions[id].start_line;
        WRITE_ONE(writer, functions, message);
    }
}

/* Last, since the other parts add strings. */
static void write_header(Writer *writer, const Profile *profile)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name = stack_table_add_string(writer->table, profile->type.name);
    type.unit = stack_table_add_string(writer->table, profile->type.unit);
    g_autofree int64_t *comments = g_new(int64_t, profile->warnings->len + 1);
    for (unsigned i = 0; i < profile->warnings->len; i++)
        comments[i] = stack_table_add_string(writer->table, profile->warnings->pdata[i]);
    g_autoptr(json_t) description = description_of(profile);
    g_autofree char *described = json_to_text(description);
    g_autofree char *comment = g_strconcat(PPROF_DESCRIPTION, described, NULL);
    comments[profile->warnings->len] = stack_table_add_string(writer->table, comment);

    for (StringId id = 0; id < stack_table_size(writer->table).strings; id++) {
        const char *text = stack_table_string(writer->table, id);
        ProtobufCBinaryData string = {strlen(text), (uint8_t *)text};
        write_part(writer, (Pprof__Profile){.n_strings = 1, .strings = &string});
    }
    write_part(writer, (Pprof__Profile){
                           .n_sample_types = 1,
                           .sample_types = (Pprof__ValueType *[]){&type},
                           .time_nanos = profile->from,
                           .duration_nanos = pprof_duration(profile),
                           .period_type = &type,
                           .period = 1,
                           .n_comments = profile->warnings->len + 1,
                           .comments = comments,
                       });
}

static Profile *copy_what_is_used(const Profile *profile)
{
    Profile *own = profile_new_like(profile, NULL);
    g_autoptr(StackMap) map = stack_map_new_copy(profile->table, own->table);
    const Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        StackId stack = stack_map_stack(map, samples[i].stack);
        profile_add(own, stack, stack_map_labels(map, samples[i].labels), samples[i].value);
    }
    profile_compact(own);
    return own;
}

static void write_plain(Sink *sink, const Profile *profile)
{
    if (!memory_reserve(stack_table_copy_bytes(profile->table) +
                            2 * sizeof(Sample) * profile->samples->len,
                        NULL))
        return;
    g_autoptr(Profile) own = copy_what_is_used(profile);
    TableSize size = stack_table_size(own->table);
    if (!memory_reserve(sizeof(Chain) * ((size_t)size.stacks + 2 * (size_t)size.frames), NULL))
        return;

    g_auto(Writer) writer = {own->table, sink, INTERN_ARRAY_OF(MappingKey), INTERN_ARRAY_OF(Chain)};
    find_chains(&writer);
    for (unsigned i = 0; i < own->samples->len && !sink->failed; i++)
        write_sample(&writer, profile_samples(own)[i]);
    for (uint32_t id = 1; id < writer.chains.count; id++)
        if (writer.chain_used[id])
            write_location(&writer, id);
    write_mappings(&writer);
    write_functions(&writer);
    write_header(&writer, own);
}

void pprof_write(Sink *sink, const Profile *profile)
{
    g_autoptr(GzipWriter) gzip = gzip_writer_new(sink, GZIP_LEVEL);
    g_auto(Sink) plain = sink_new(gzip_writer_take, gzip);
    write_plain(&plain, profile);
    sink_flush(&plain);
}

GBytes *pprof_encode(const Profile *profile)
{
    Sink sink = sink_new(NULL, NULL);
    pprof_write(&sink, profile);
    return sink_steal_bytes(&sink);
}

GBytes *pprof_encode_plain(const Profile *profile)
{
    Sink sink = sink_new(NULL, NULL);
    write_plain(&sink, profile);
    return sink_steal_bytes(&sink);
}
