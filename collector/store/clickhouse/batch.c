#include "collector/store/clickhouse/batch.h"

#include <math.h>

#include "collector/memory/budget.h"
#include "collector/store/clickhouse/name_writer.h"
#include "collector/store/clickhouse/schema.h"
#include "collector/store/tally.h"
#include "lib/base/reserve.h"
#include "lib/profile/intern.h"

typedef struct {
    uint64_t label_set, stack;
    int64_t amount;
} Entry;

typedef struct {
    uint64_t service;
    int64_t start;
} Slot;

/* What the batch adds to a service's ten minutes. */
typedef struct {
    uint64_t entries;
    double magnitude;
} Mark;

struct Batch {
    Connection *connection;
    const StoreLimits *limits;
    GError *error;     /* of names that were sent ahead */
    size_t names_sent; /* in bytes, ever */
    GString *names, *profiles, *losses;
    NameWriter *name_writer;
    InternArray slots;
    GArray *marks;   /* of Mark, by slot */
    GArray *entries; /* of the present profile */
};

void batch_profile_date(BatchProfile *profile, Hasher *hasher, int64_t end)
{
    profile->from = end - profile->active;
    /* The odd nanosecond tells one that fills a window from one whose times were not kept. */
    profile->to = end + (profile->active == WINDOW_NS && end % WINDOW_NS == 0);
    profile->run =
        hasher_profile(hasher, profile->series, (Span){profile->from, end}, profile->samples);
}

static size_t full_bytes(void)
{
    return memory_share(SHARE_UNSENT);
}

Batch *batch_new(Connection *connection, const StoreLimits *limits)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){connection,
                     limits,
                     .names = g_string_new(NULL),
                     .profiles = g_string_new(NULL),
                     .losses = g_string_new(NULL),
                     .slots = INTERN_ARRAY_OF(Slot),
                     .marks = g_array_new(FALSE, TRUE, sizeof(Mark)),
                     .entries = g_array_new(FALSE, FALSE, sizeof(Entry))};
    batch->name_writer = name_writer_new(batch->names);
    return batch;
}

void batch_free(Batch *batch)
{
    name_writer_free(batch->name_writer);
    g_string_free(batch->names, TRUE);
    g_string_free(batch->profiles, TRUE);
    g_string_free(batch->losses, TRUE);
    intern_clear(&batch->slots);
    g_array_unref(batch->marks);
    g_array_unref(batch->entries);
    g_clear_error(&batch->error);
    g_free(batch);
}

static int compare_entries(const void *a, const void *b)
{
    const Entry *left = a, *right = b;
    if (left->label_set != right->label_set)
        return left->label_set < right->label_set ? -1 : 1;
    return (left->stack > right->stack) - (left->stack < right->stack);
}

/* Adds up equal entries, as far as an int64 holds. */
static void compact(GArray *array)
{
    g_array_sort(array, compare_entries);
    Entry *entries = (Entry *)array->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < array->len; i++) {
        int64_t sum;
        if (kept && !compare_entries(&entries[kept - 1], &entries[i]) &&
            !__builtin_add_overflow(entries[kept - 1].amount, entries[i].amount, &sum))
            entries[kept - 1].amount = sum;
        else
            entries[kept++] = entries[i];
    }
    g_array_set_size(array, kept);
}

static void send_names(Batch *batch)
{
    if (!batch->error)
        connection_insert(batch->connection, "names", batch->names, &batch->error);
    batch->names_sent += batch->names->len;
    g_string_truncate(batch->names, 0);
}

static void send_names_unlocked(Batch *batch, GRWLock *table_lock)
{
    if (table_lock)
        g_rw_lock_reader_unlock(table_lock);
    send_names(batch);
    if (table_lock)
        g_rw_lock_reader_lock(table_lock);
}

static size_t names_made(const Batch *batch)
{
    return batch->names_sent + batch->names->len;
}

/* False once more names than `names_end` have been made. A profile's stacks, spelled out, can be a
 * thousand times its size, so they are sent ahead as they fill the batch. */
static bool name_samples(Batch *batch, Shelf shelf, Hasher *hasher, GRWLock *table_lock,
                         const GArray *samples, size_t names_end)
{
    g_array_set_size(batch->entries, 0);
    LabelSetId last_set = NO_LABELS;
    Entry entry = {0};
    for (unsigned i = 0; i < samples->len && names_made(batch) <= names_end && !batch->error; i++) {
        if (batch->names->len > full_bytes())
            send_names_unlocked(batch, table_lock);
        Sample sample = g_array_index(samples, Sample, i);
        if (!sample.value)
            continue;
        if (sample.labels != last_set)
            entry.label_set =
                name_writer_label_set(batch->name_writer, shelf, hasher, sample.labels);
        last_set = sample.labels;
        entry.stack = name_writer_stack(batch->name_writer, shelf, hasher, sample.stack);
        entry.amount = sample.value;
        g_array_append_val(batch->entries, entry);
    }
    compact(batch->entries);
    return names_made(batch) <= names_end;
}

static void put_column(GString *out, const GArray *entries, size_t offset)
{
    put_length(out, entries->len);
    size_t start = out->len;
    char *column = g_string_set_size(out, start + entries->len * sizeof(uint64_t))->str + start;
    for (size_t i = 0; i < entries->len; i++)
        memcpy(column + i * sizeof(uint64_t), entries->data + i * sizeof(Entry) + offset,
               sizeof(uint64_t));
}

static void mark(Batch *batch, uint64_t service, int64_t time, double magnitude)
{
    Slot slot = {service, time - time % tier_span(TIER_TEN_MINUTES)};
    uint32_t id = intern_add(&batch->slots, &slot);
    Mark *found = &g_array_index(g_array_set_size(batch->marks, batch->slots.count), Mark, id);
    found->entries += batch->entries->len;
    found->magnitude += magnitude;
}

static void put_profile(Batch *batch, Shelf shelf, const BatchProfile *profile)
{
    GArray *entries = batch->entries;
    Sum total = 0;
    double magnitude = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        total += g_array_index(entries, Entry, i).amount;
        magnitude += fabs((double)g_array_index(entries, Entry, i).amount);
    }
    if (profile->series->type.kind == TYPE_SNAPSHOT)
        g_array_append_vals(entries, &(Entry){0, SNAPSHOT_COUNT_STACK, 1}, 1);
    if (!shelf.upload)
        mark(batch, shelf.service, profile->from, magnitude);

    GString *out = batch->profiles;
    PUT(out, uint8_t, shelf.upload ? TIER_UPLOAD : TIER_WINDOW);
    PUT(out, uint32_t, shelf.day);
    PUT(out, uint64_t, shelf.service);
    PUT(out, uint32_t, profile->from / SLOT_NS);
    PUT(out, uint64_t, name_writer_series(batch->name_writer, shelf, profile->series));
    PUT(out, int64_t, profile->from);
    PUT(out, uint64_t, profile->run);
    PUT(out, uint32_t, profile->part);
    PUT(out, uint64_t, profile->version);
    PUT(out, uint64_t, cohort_hash(profile->series));
    PUT(out, uint32_t, (profile->uploaded_at ?: profile->from) / NS_PER_HOUR);
    PUT(out, int64_t, profile->to);
    PUT(out, int64_t, 1); /* windows */
    PUT(out, int64_t, profile->active);
    PUT(out, int64_t, (int64_t)total);
    PUT(out, double, (double)total);
    PUT(out, uint64_t, entries->len);
    put_column(out, entries, offsetof(Entry, stack));
    put_column(out, entries, offsetof(Entry, label_set));
    put_column(out, entries, offsetof(Entry, amount));
}

/* Each stack is hashed, and then spelled from its leaf to its root. */
size_t batch_work_bytes(const StackTable *table, const GArray *samples)
{
    const StackNode *nodes = stack_table_stacks(table);
    size_t names = 0, most_names = full_bytes();
    for (unsigned i = 0; i < samples->len && names < most_names; i++)
        for (StackId id = g_array_index(samples, Sample, i).stack; id; id = nodes[id].caller)
            names += sizeof(uint64_t);
    size_t hashes = stack_table_size(table).stacks * sizeof(uint64_t);
    return names + stack_table_copy_bytes(table) - hashes / 2 + 5 * sizeof(Entry) * samples->len;
}

bool batch_reserve(const StackTable *table, const GArray *samples, GError **error)
{
    return memory_reserve(batch_work_bytes(table, samples), error);
}

bool batch_add(Batch *batch, Hasher *hasher, GRWLock *table_lock, const BatchProfile *profiles,
               unsigned count, GError **error)
{
    size_t names_before = names_made(batch), profiles_before = batch->profiles->len;
    for (unsigned i = 0; i < count; i++) {
        const BatchProfile *profile = &profiles[i];
        Shelf shelf = {service_hash(profile->series),
                       (profile->uploaded_at ?: profile->from) / NS_PER_DAY,
                       profile->from / NS_PER_HOUR, profile->uploaded_at != 0};
        if (!name_samples(batch, shelf, hasher, table_lock, profile->samples,
                          names_before + batch->limits->new_stack_bytes)) {
            g_string_truncate(batch->profiles, profiles_before);
            return fail_with(error, KILN_ERROR_LIMIT,
                             "the profile is past the limit of %zu MiB of new stacks",
                             batch->limits->new_stack_bytes >> 20);
        }
        put_profile(batch, shelf, profile);
    }
    return true;
}

void batch_add_loss(Batch *batch, StoredLoss loss, uint64_t run)
{
    GString *out = batch->losses;
    PUT(out, uint32_t, loss.to / NS_PER_DAY);
    PUT(out, uint64_t, run);
    put_bytes(out, loss.node, strlen(loss.node));
    PUT(out, int64_t, loss.from);
    PUT(out, int64_t, loss.to);
    PUT(out, int64_t, loss.windows);
    PUT(out, int64_t, loss.samples);
}

void batch_forget(Batch *batch)
{
    name_writer_forget(batch->name_writer);
}

size_t batch_rows_end(const Batch *batch)
{
    return batch->profiles->len;
}

void batch_cut_rows(Batch *batch, size_t end)
{
    g_string_truncate(batch->profiles, end);
}

bool batch_is_full(const Batch *batch)
{
    return batch->error || batch->names->len + batch->profiles->len > full_bytes();
}

static void put_marks(const Batch *batch, GString *out)
{
    for (uint32_t i = 0; i < batch->slots.count; i++) {
        Slot slot = ((const Slot *)batch->slots.entries)[i];
        Mark sums = g_array_index(batch->marks, Mark, i);
        for (Tier tier = TIER_TEN_MINUTES; tier <= TIER_DAY; tier++)
            slot_row_put(out,
                         (SlotRow){tier, slot.service, slot.start, sums.entries, sums.magnitude});
    }
}

/* What one large file made it grow to is given back. */
static void empty(GString *rows)
{
    if (rows->len > 2 * full_bytes()) {
        rows->allocated_len = full_bytes();
        rows->str = g_realloc(rows->str, rows->allocated_len);
    }
    g_string_truncate(rows, 0);
}

bool batch_send(Batch *batch, GError **error)
{
    Connection *connection = batch->connection;
    g_autoptr(GString) marks = g_string_new(NULL);
    put_marks(batch, marks);
    send_names(batch);
    bool sent = !batch->error && connection_insert(connection, "losses", batch->losses, error) &&
                connection_insert(connection, "profiles", batch->profiles, error) &&
                connection_insert(connection, "slots", marks, error);
    if (batch->error)
        g_propagate_error(error, g_steal_pointer(&batch->error));
    if (!sent)
        name_writer_forget(batch->name_writer);

    empty(batch->profiles);
    g_string_truncate(batch->losses, 0);
    g_array_set_size(batch->marks, 0);
    intern_clear(&batch->slots);
    batch->slots = INTERN_ARRAY_OF(Slot);
    return sent;
}
