#include "collector/ingest/batch_reader.h"

#include "collector/memory/budget.h"
#include "collector/store/tail_map.h"
#include "lib/formats/profile_file.h"
#include "lib/profile/id_steps.h"

#define BYTES_PER_ENTRY 128
#define BYTES_PER_LABEL 64 /* besides its text */
#define MAX_NAMESPACE_BYTES 253

/* A series of the epoch: valid, or with the reason why it is not. */
typedef struct {
    Series *series;
    GError *error;
    char *namespace; /* with `error` */
    int64_t window;  /* the last that it was in, and its place among that window's entries */
    unsigned entry;
} Slot;

typedef struct {
    uint64_t number;
    SharedTable *shared;
    TailMap *map;
    GArray *slots;
    size_t bytes;
    SharedTables *tables;
    size_t series_bytes; /* in memory; its part of the tables' count */
    GError *error;       /* once its ids cannot be followed, all its windows are refused */
} Epoch;

struct BatchReader {
    SharedTables *tables;
    Epoch *epoch;
    int64_t last_second;
    StoreWindow *open;
    size_t open_samples;
    GError *refusal; /* for the epoch of the next batch */
};

static void clear_entry(void *data)
{
    StoreEntry *entry = data;
    series_unref(entry->series);
    g_array_unref(entry->samples);
}

GArray *entry_array_new(void)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

static GArray *add_entry(GArray *entries, Series *series, unsigned room)
{
    StoreEntry entry = {series_ref(series), 0,
                        g_array_sized_new(FALSE, FALSE, sizeof(Sample), room)};
    g_array_append_val(entries, entry);
    return entry.samples;
}

void window_free(StoreWindow *window)
{
    stack_table_unref(window->table);
    g_array_unref(window->entries);
    g_clear_error(&window->error);
    g_clear_error(&window->omission);
    g_clear_pointer(&window->rejected, g_hash_table_unref);
    g_free(window);
}

size_t window_bytes(const StoreWindow *window)
{
    size_t bytes = sizeof *window + BYTES_PER_ENTRY;
    for (unsigned i = 0; i < window->entries->len; i++)
        bytes += BYTES_PER_ENTRY +
                 g_array_index(window->entries, StoreEntry, i).samples->len * sizeof(Sample);
    return bytes;
}

static void clear_slot(void *data)
{
    Slot *slot = data;
    g_clear_pointer(&slot->series, series_unref);
    g_clear_error(&slot->error);
    g_free(slot->namespace);
}

static Epoch *epoch_new(SharedTables *tables, uint64_t number)
{
    Epoch *epoch = g_new0(Epoch, 1);
    epoch->number = number;
    epoch->tables = tables;
    epoch->shared = shared_tables_take(tables, time_now());
    epoch->map = tail_map_new_packed(epoch->shared->table);
    epoch->slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    g_array_set_clear_func(epoch->slots, clear_slot);
    return epoch;
}

static void epoch_free(Epoch *epoch)
{
    epoch->tables->series_bytes -= epoch->series_bytes;
    tail_map_free(epoch->map);
    shared_table_unref(epoch->shared);
    g_array_unref(epoch->slots);
    g_clear_error(&epoch->error);
    g_free(epoch);
}

BatchReader *batch_reader_new(SharedTables *tables)
{
    BatchReader *reader = g_new0(BatchReader, 1);
    reader->tables = tables;
    return reader;
}

void batch_reader_free(BatchReader *reader)
{
    g_clear_pointer(&reader->open, window_free);
    g_clear_pointer(&reader->epoch, epoch_free);
    g_clear_error(&reader->refusal);
    g_free(reader);
}

Series *batch_read_series(const Kiln__Series *message, GError **error)
{
    g_autoptr(Labels) labels = labels_from_proto(message->labels, message->n_labels, error);
    if (!labels)
        return NULL;
    labels_set(labels, "source", "ebpf");
    ProfileType type = {"", ""};
    if (message->type)
        type = (ProfileType){message->type->name, message->type->unit,
                             message->type->snapshot ? TYPE_SNAPSHOT : TYPE_SUM};
    return series_validate(labels, type, error) ? series_new(labels, type) : NULL;
}

static const char *sent_label(const Kiln__Series *message, const char *name)
{
    for (size_t i = 0; i < message->n_labels; i++)
        if (g_str_equal(message->labels[i]->name, name))
            return message->labels[i]->value;
    return "";
}

static Slot read_slot(const Kiln__Series *message)
{
    Slot slot = {0};
    slot.series = batch_read_series(message, &slot.error);
    if (slot.series)
        return slot;
    if (*sent_label(message, "pod"))
        g_prefix_error(&slot.error, "pod %.253s: ", sent_label(message, "pod"));
    slot.namespace = g_strndup(sent_label(message, "namespace"), MAX_NAMESPACE_BYTES);
    return slot;
}

static bool extend_epoch(Epoch *epoch, const Kiln__Batch *batch, GError **error)
{
    epoch->bytes += batch->table_tail.len;
    for (size_t i = 0; i < batch->n_new_series; i++)
        epoch->bytes += protobuf_c_message_get_packed_size(&batch->new_series[i]->base);
    if (epoch->bytes > MAX_EPOCH_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "an epoch is past the limit of %zu MiB of stacks and series",
                         MAX_EPOCH_BYTES >> 20);
    if (epoch->slots->len + batch->n_new_series > MAX_EPOCH_SERIES)
        return fail_with(error, KILN_ERROR_LIMIT, "an epoch is past the limit of %d series",
                         MAX_EPOCH_SERIES);

    for (size_t i = 0; i < batch->n_new_series; i++) {
        Slot slot = read_slot(batch->new_series[i]);
        g_array_append_val(epoch->slots, slot);
        const Kiln__Series *sent = batch->new_series[i];
        size_t bytes = 2 * (BYTES_PER_ENTRY + protobuf_c_message_get_packed_size(&sent->base)) +
                       sent->n_labels * BYTES_PER_LABEL;
        epoch->series_bytes += bytes;
        epoch->tables->series_bytes += bytes;
    }
    if (!batch->table_tail.len)
        return true;
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(epoch->shared->lock);
    return tail_map_append(epoch->map, batch->table_tail.data, batch->table_tail.len, error);
}

static Slot *find_slot(BatchReader *reader, uint32_t number, GError **error)
{
    GArray *slots = reader->epoch->slots;
    if (number < slots->len)
        return &g_array_index(slots, Slot, number);
    fail_with(error, KILN_ERROR_INVALID, "series %u was never declared", number);
    return NULL;
}

/* The open window's entry for a valid series, made if need be. */
static StoreEntry *entry_for(BatchReader *reader, Slot *slot)
{
    GArray *entries = reader->open->entries;
    if (slot->window != reader->open->start) {
        slot->window = reader->open->start;
        slot->entry = entries->len;
        add_entry(entries, slot->series, 0);
    }
    return &g_array_index(entries, StoreEntry, slot->entry);
}

/* What one pod or stack does wrong must not cost the node's other pods their profiles, nor put a
 * warning on other namespaces' answers. */
static void omit(StoreWindow *window, const Slot *slot, size_t samples, const GError *cause)
{
    if (!window->omission)
        window->omission = g_error_copy(cause);
    if (!samples)
        return;
    const char *namespace = slot->namespace ?: labels_get(slot->series->labels, "namespace");
    if (!window->rejected)
        window->rejected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    samples += GPOINTER_TO_SIZE(g_hash_table_lookup(window->rejected, namespace));
    g_hash_table_insert(window->rejected, g_strdup(namespace), GSIZE_TO_POINTER(samples));
}

static bool check_sample(SharedTable *shared, const uint16_t *depths, Sample sample, GError **error)
{
    if (depths[sample.stack] > MAX_STACK_DEPTH)
        return fail_with(error, KILN_ERROR_LIMIT, "a stack is past the limit of %d frames",
                         MAX_STACK_DEPTH);
    const LabelNode *nodes = stack_table_label_sets(shared->table);
    for (unsigned count = 1, set = sample.labels; set != NO_LABELS; set = nodes[set].rest, count++)
        if (count > MAX_LABELS)
            return fail_with(error, KILN_ERROR_LIMIT, "a sample is past the limit of %d labels",
                             MAX_LABELS);
    return true;
}

static bool read_samples(BatchReader *reader, const Slot *slot, const Kiln__SeriesSamples *from,
                         GArray *samples, GError **error)
{
    const Epoch *epoch = reader->epoch;
    IdMap sets = tail_map_label_sets(epoch->map);
    const uint16_t *depths = shared_table_depths(epoch->shared);
    for (uint32_t i = 0, stack = 0; i < from->n_stacks; i++) {
        stack = from->relative ? step_target(from->stacks[i], stack) : from->stacks[i];
        uint32_t set = from->n_label_sets ? from->label_sets[i] : NO_LABELS;
        Sample sample;
        if (!tail_map_stack(epoch->map, stack, &sample.stack) || set >= sets.count)
            return fail_with(error, KILN_ERROR_INVALID,
                             "a sample has a stack or labels that were never sent");
        sample.labels = sets.ids[set];
        if (from->scale < 0 || __builtin_mul_overflow(from->counts[i], from->scale, &sample.value))
            return fail_with(error, KILN_ERROR_INVALID,
                             "a sample's value is not between 0 and 2^63");
        g_autoptr(GError) cause = NULL;
        if (check_sample(epoch->shared, depths, sample, &cause))
            g_array_append_val(samples, sample);
        else
            omit(reader->open, slot, 1, cause);
    }
    return true;
}

static bool read_entry(BatchReader *reader, const Kiln__SeriesSamples *from, GArray *second,
                       GError **error)
{
    size_t count = from->n_stacks;
    reader->open_samples += MAX(count, 1);
    if (reader->open_samples > MAX_WINDOW_SAMPLES)
        return fail_with(error, KILN_ERROR_LIMIT, "a window is past the limit of %d samples",
                         MAX_WINDOW_SAMPLES);
    if (from->n_counts != count || (from->n_label_sets && from->n_label_sets != count))
        return fail_with(error, KILN_ERROR_INVALID, "a batch's columns differ in length");
    Slot *slot = find_slot(reader, from->series, error);
    if (!slot)
        return false;
    if (slot->error) {
        omit(reader->open, slot, count, slot->error);
        return true;
    }

    GArray *samples = add_entry(second, slot->series, count);
    if (!read_samples(reader, slot, from, samples, error))
        return false;
    g_array_append_vals(entry_for(reader, slot)->samples, samples->data, samples->len);
    return true;
}

static GArray *read_second(BatchReader *reader, const Kiln__Batch *batch, GError **error)
{
    g_autoptr(GArray) second = entry_array_new();
    for (size_t i = 0; i < batch->n_samples; i++)
        if (!read_entry(reader, batch->samples[i], second, error))
            return NULL;
    return g_steal_pointer(&second);
}

static bool read_seal(BatchReader *reader, const Kiln__Seal *seal, GError **error)
{
    if (seal->n_active_ms != seal->n_series)
        return fail_with(error, KILN_ERROR_INVALID, "a seal's columns differ in length");
    for (size_t i = 0; i < seal->n_series; i++) {
        Slot *slot = find_slot(reader, seal->series[i], error);
        if (!slot)
            return false;
        if (slot->error)
            omit(reader->open, slot, 0, slot->error);
        else
            entry_for(reader, slot)->active = seal->active_ms[i] * NS_PER_MS;
    }
    reader->open->windows_dropped_before = seal->windows_dropped_before;
    reader->open->samples_dropped += MIN(seal->samples_dropped, UINT32_MAX);
    return true;
}

/* Moves on to the batch's window and epoch. A window that was never sealed is let go. */
static bool advance(BatchReader *reader, const Kiln__Batch *batch, GError **error)
{
    if (batch->second < WINDOW_SECONDS || batch->second > INT64_MAX / NS_PER_SECOND)
        return fail_with(error, KILN_ERROR_INVALID, "a batch's time is not a Unix second");
    if (batch->second <= reader->last_second)
        return fail_with(
            error, KILN_ERROR_INVALID,
            "a batch's second must be after the last one's, and after any sealed window");
    reader->last_second = batch->second;

    int64_t start = batch->second / WINDOW_SECONDS * WINDOW_NS;
    if (reader->open && reader->open->start != start)
        g_clear_pointer(&reader->open, window_free);
    if (!reader->epoch || reader->epoch->number != batch->epoch) {
        if (reader->open)
            return fail_with(error, KILN_ERROR_INVALID, "an epoch may start only between windows");
        g_clear_pointer(&reader->epoch, epoch_free);
        reader->epoch = epoch_new(reader->tables, batch->epoch);
    }
    if (!reader->open) {
        const SharedTable *shared = reader->epoch->shared;
        reader->open = g_new(StoreWindow, 1);
        *reader->open = (StoreWindow){.start = start,
                                      .table = stack_table_ref(shared->table),
                                      .table_lock = shared->lock,
                                      .entries = entry_array_new()};
        reader->open_samples = 0;
    }
    return true;
}

/* An epoch keeps the series of pods that have ended, and a new one starts with only the others. */
static bool is_unwanted(const Epoch *epoch, const StoreWindow *last)
{
    return !shared_tables_is_current(epoch->tables, epoch->shared, time_now()) ||
           (epoch->tables->series_bytes > memory_share(SHARE_AGENT_SERIES) &&
            epoch->slots->len > 2 * MAX(last->entries->len, 1));
}

void batch_reader_refuse(BatchReader *reader, GError *cause)
{
    g_clear_error(&reader->refusal);
    reader->refusal = cause;
}

bool batch_reader_skips(const BatchReader *reader, const Kiln__Batch *batch)
{
    const Epoch *epoch = reader->epoch;
    return reader->refusal || (epoch && epoch->number == batch->epoch && epoch->error);
}

bool batch_reader_add(BatchReader *reader, const Kiln__Batch *batch, BatchResult *result,
                      GError **error)
{
    if (!advance(reader, batch, error))
        return false;

    Epoch *epoch = reader->epoch;
    StoreWindow *window = reader->open;
    g_autoptr(GError) refusal = g_steal_pointer(&reader->refusal);
    epoch->error = epoch->error ?: g_steal_pointer(&refusal);
    if (!epoch->error)
        extend_epoch(epoch, batch, &epoch->error);
    if (epoch->error && !window->error)
        window->error = g_error_copy(epoch->error);

    *result = (BatchResult){.table = epoch->shared->table};
    if (!window->error)
        result->second = read_second(reader, batch, &window->error);
    if (!window->error && batch->seal)
        read_seal(reader, batch->seal, &window->error);
    if (window->error)
        g_array_set_size(window->entries, 0);
    if (batch->seal) {
        result->sealed = g_steal_pointer(&reader->open);
        result->unwanted_epoch = is_unwanted(epoch, window) ? epoch->number : 0;
        reader->last_second = window->start / NS_PER_SECOND + WINDOW_SECONDS - 1;
    }
    return true;
}
