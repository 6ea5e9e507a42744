#include "lib/formats/pprof.h"

#include "lib/base/error.h"
#include "lib/formats/file_builder.h"
#include "lib/formats/pprof_index.h"
#include "proto/pprof.pb-c.h"

/* One byte can name a location of thousands of inlined frames, so the file's size alone does not
 * bound the work. Real files stay under 2. */
#define MAX_FRAMES_PER_BYTE 32

typedef struct {
    ProfileFile *file;
    FileBuilder *builder;
    size_t frames_read, missing_locations;
    FrameId frames[MAX_STACK_DEPTH + 1]; /* filled from the end, as a sample starts at its leaf */
} Reader;

static StackId read_stack(Reader *reader, PprofIndex *index, const Pprof__Sample *sample)
{
    static const FrameId UNKNOWN_FRAME = 0;
    size_t start = G_N_ELEMENTS(reader->frames);
    for (size_t i = 0; i < sample->n_location_ids && start; i++) {
        uint32_t count = 1;
        const FrameId *frames = pprof_index_frames(index, sample->location_ids[i], &count);
        if (!frames) {
            frames = &UNKNOWN_FRAME;
            reader->missing_locations++;
        }
        while (count && start)
            reader->frames[--start] = frames[--count];
    }
    const FrameId *frames = reader->frames + start;
    size_t count = G_N_ELEMENTS(reader->frames) - start;
    reader->frames_read += count;
    return file_builder_stack(reader->builder, frames, pprof_index_prune(index, frames, count),
                              false);
}

static LabelSetId read_labels(Reader *reader, const PprofIndex *index, const Pprof__Sample *sample)
{
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        StringId name = pprof_index_string(index, label->name);
        StringId text = pprof_index_string(index, label->text);
        if (text)
            file_builder_label(reader->builder, name,
                               stack_table_string(reader->file->table, text));
        else if (label->number || label->number_unit)
            file_builder_number_label(reader->builder, name, label->number,
                                      pprof_index_string(index, label->number_unit));
    }
    return file_builder_take_labels(reader->builder);
}

static void read_sample(Reader *reader, PprofIndex *index, const Pprof__Sample *sample)
{
    GPtrArray *profiles = reader->file->profiles;
    if (!sample || sample->n_values != profiles->len) {
        reader->file->skipped++;
        return;
    }
    StackId stack = read_stack(reader, index, sample);
    LabelSetId labels = read_labels(reader, index, sample);
    for (unsigned i = 0; i < profiles->len; i++)
        if (sample->values[i])
            profile_add(profiles->pdata[i], stack, labels, sample->values[i]);
}

static bool read_samples(Reader *reader, PprofIndex *index, GBytes *bytes, GError **error)
{
    size_t frame_limit = MAX_FRAMES_PER_BYTE * (g_bytes_get_size(bytes) + (1 << 20));
    g_autoptr(ProtoArena) arena = proto_arena_new();
    for (ProtoFields field = proto_fields_start(bytes); proto_fields_next(&field);) {
        if (field.number != PPROF_SAMPLE)
            continue;
        read_sample(reader, index, proto_fields_unpack(&field, &pprof__sample__descriptor, arena));
        if (!file_builder_check(reader->builder, error))
            return false;
        if (reader->frames_read > frame_limit)
            return fail_with(error, KILN_ERROR_LIMIT,
                             "its stacks expand past the limit of %d frames for each byte",
                             MAX_FRAMES_PER_BYTE);
    }
    return true;
}

/* The format has no magic number, and text can pass for protobuf for a few fields. A file is known
 * by its first string, which is empty and so puts a NUL where no text has one, or by a message
 * whose first tag is a backspace. */
bool pprof_recognize(GBytes *bytes)
{
    for (ProtoFields field = proto_fields_start(bytes); proto_fields_next(&field);) {
        if (!field.data)
            continue;
        if (field.value == 0 ? field.number == PPROF_STRING
                             : field.number <= PPROF_FUNCTION && field.data[0] == '\b')
            return true;
    }
    return false;
}

ProfileFile *pprof_decode(GBytes *bytes, GError **error)
{
    g_autoptr(ProfileFile) file = profile_file_new();
    g_autoptr(FileBuilder) builder = file_builder_new(file);
    g_autoptr(PprofIndex) index = pprof_index_new(bytes, file, builder, error);
    if (!index)
        return NULL;

    Reader reader = {.file = file, .builder = builder};
    if (!read_samples(&reader, index, bytes, error))
        return NULL;
    if (file->skipped)
        profile_file_warn(file,
                          "skipped samples that were damaged or lacked a value for each type: %zu",
                          file->skipped);
    if (reader.missing_locations)
        profile_file_warn(file, "frames that refer to a missing location show as [unknown]: %zu",
                          reader.missing_locations);
    file_builder_finish(builder);
    return g_steal_pointer(&file);
}
