#include "agent/sampler/sample_queue.h"

#include <string.h>

#include "agent/process/quota.h"
#include "agent/sampler/task_labels.h"
#include "lib/base/time.h"

/* A buffer that has grown past this is given back once it is nearly empty. */
#define KEPT_BYTES ((size_t)2 << 20)

typedef struct {
    AddressSpace *space;
    RuntimeSet *runtimes;
    int64_t time;
    struct sample_record record;
    __u64 words[];
} Queued;

struct SampleQueue {
    GString *bytes; /* Queued, end to end */
    StackNamer *namer;
    StackTable *table; /* kept alive by `labels` */
    TaskLabels *labels;
    GStringChunk *containers;
    Quota sample_bytes, space_bytes;
    QueueStats stats;
};

static size_t queued_size(const struct sample_record *record)
{
    return sizeof(Queued) + record->word_count * sizeof(__u64);
}

static Queued *queued_at(const SampleQueue *queue, size_t position)
{
    return (Queued *)(void *)(queue->bytes->str + position);
}

/* What a space adds to `space_bytes` with its first sample. */
static size_t space_charge(const AddressSpace *space)
{
    return space->queued || space->count < LARGE_SPACE_MAPPINGS ? 0
                                                                : space->count * sizeof(Mapping);
}

static void release(SampleQueue *queue, Queued *queued)
{
    queued->space->queued--;
    quota_give_back(&queue->space_bytes, queued->space->queued_by, space_charge(queued->space));
    quota_give_back(&queue->sample_bytes, queued->record.header.target,
                    queued_size(&queued->record));
    runtime_set_unref(queued->runtimes);
    address_space_unref(queued->space);
}

SampleQueue *sample_queue_new(StackNamer *namer)
{
    SampleQueue *queue = g_new0(SampleQueue, 1);
    queue->bytes = g_string_new(NULL);
    queue->namer = namer;
    queue->containers = g_string_chunk_new(1024);
    queue->sample_bytes = quota_of(MAX_QUEUE_BYTES);
    queue->space_bytes = quota_of(MAX_QUEUED_SPACE_BYTES);
    return queue;
}

void sample_queue_free(SampleQueue *queue)
{
    for (size_t at = 0; at < queue->bytes->len; at += queued_size(&queued_at(queue, at)->record))
        release(queue, queued_at(queue, at));
    g_string_free(queue->bytes, true);
    g_string_chunk_free(queue->containers);
    g_clear_pointer(&queue->labels, task_labels_free);
    stack_namer_free(queue->namer);
    quota_clear(&queue->sample_bytes);
    quota_clear(&queue->space_bytes);
    g_free(queue);
}

static bool make_room(SampleQueue *queue, uint32_t target, size_t size, AddressSpace *space)
{
    if (!quota_take(&queue->sample_bytes, target, size))
        return false;
    if (!quota_take(&queue->space_bytes, target, space_charge(space))) {
        quota_give_back(&queue->sample_bytes, target, size);
        return false;
    }
    if (space->queued++ == 0)
        space->queued_by = target;
    return true;
}

void sample_queue_add(SampleQueue *queue, const struct sample_record *record, AddressSpace *space,
                      RuntimeSet *runtimes, int64_t time)
{
    size_t position = queue->bytes->len, size = queued_size(record);
    if (!make_room(queue, record->header.target, size, space)) {
        queue->stats.dropped++;
        return;
    }
    g_string_set_size(queue->bytes, position + size);
    Queued *queued = queued_at(queue, position);
    *queued = (Queued){address_space_ref(space), runtime_set_ref(runtimes), time, *record};
    memcpy(queued->words, record + 1, size - sizeof *queued);
}

void sample_queue_begin(SampleQueue *queue, StackTable *table)
{
    g_string_chunk_clear(queue->containers);
    if (table == queue->table)
        return;
    g_clear_pointer(&queue->labels, task_labels_free);
    queue->labels = task_labels_new(table);
    queue->table = table;
    stack_namer_set_table(queue->namer, table);
}

/* A stack that was taken at a context switch ends in the frames that took it. */
static StackId without_tracing(const StackTable *table, StackId stack)
{
    const StackNode *nodes = stack_table_stacks(table);
    for (StackId at = stack; at != STACK_ROOT; at = nodes[at].caller) {
        const Frame *frame = &stack_table_frames(table)[nodes[at].frame];
        StringId name = stack_table_functions(table)[frame->function].name;
        if (frame->kind != FRAME_KERNEL)
            break;
        if (g_str_equal(stack_table_string(table, name), "__schedule"))
            return at;
    }
    return stack;
}

static bool give_out(SampleQueue *queue, const Queued *queued, bool impatient, GArray *samples)
{
    const struct sample_record *record = &queued->record;
    RawStack raw = {queued->space, queued->words, record->word_count, record->truncation,
                    queued->runtimes};
    StackId stack;
    if (!stack_namer_name(queue->namer, &raw, impatient, &stack))
        return false;

    bool is_wait = record->header.type == RECORD_WAIT;
    TargetSample sample = {
        .target = record->header.target,
        .type = is_wait ? SAMPLE_OFFCPU : SAMPLE_CPU,
        .container = g_string_chunk_insert_const(queue->containers, record->container),
        .second = queued->time / NS_PER_SECOND,
        .time = queued->time,
        .stack = is_wait ? without_tracing(queue->table, stack) : stack,
        .labels = task_labels_get(queue->labels, record->header.target, &record->names),
        .weight = (int64_t)record->weight,
        .truncated = raw.truncation,
    };
    if (!is_wait)
        sample.gap = frame_gap_of(raw.traits, raw.runtimes, raw.truncation, queue->table, stack);
    g_array_append_val(samples, sample);
    queue->stats.by_truncation[raw.truncation]++;
    queue->stats.frames += raw.count;
    return true;
}

bool sample_queue_take(SampleQueue *queue, int64_t until, int64_t overdue, GArray *samples)
{
    queue->stats.waiting = 0;
    size_t kept = 0, end = queue->bytes->len;
    for (size_t position = 0, size; position < end; position += size) {
        Queued *queued = queued_at(queue, position);
        size = queued_size(&queued->record);
        /* One from the far future was taken before the clock was set back. */
        bool due = queued->time < until || queued->time - until > NS_PER_MINUTE;
        bool impatient = queued->time < overdue || end - position > MAX_QUEUE_BYTES / 2;
        if (due && give_out(queue, queued, impatient, samples)) {
            release(queue, queued);
            continue;
        }
        queue->stats.waiting += due;
        memmove(queued_at(queue, kept), queued, size);
        kept += size;
    }
    g_string_truncate(queue->bytes, kept);
    if (queue->bytes->allocated_len > MAX(KEPT_BYTES, 8 * kept)) {
        GString *smaller = g_string_new_len(queue->bytes->str, (gssize)kept);
        g_string_free(queue->bytes, true);
        queue->bytes = smaller;
    }
    return !queue->stats.waiting;
}

void sample_queue_forget_target(SampleQueue *queue, TargetId target)
{
    if (queue->labels)
        task_labels_forget_target(queue->labels, target);
}

QueueStats sample_queue_stats(const SampleQueue *queue)
{
    return queue->stats;
}
