/* A dummy perf event on each CPU carries the reports. Each CPU's buffer is in order, so taking the
 * oldest head among them merges the lot. */
#include "agent/process/process_events.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "agent/process/perf_event.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

#define BUFFER_BYTES ((size_t)128 << 10)

typedef struct {
    struct perf_event_mmap_page *control;
    uint64_t next_time; /* of the record at the tail, while the buffer is in `waiting` */
} Buffer;

/* The layouts are in perf_event_open(2). Each ends with its time. */
typedef union {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, thread;
    } task;
    struct {
        struct perf_event_header header;
        uint32_t pid, thread;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[PATH_MAX + 16];
    } map;
} Record;

struct ProcessEvents {
    GArray *descriptors;
    GArray *buffers;
    int epoll_fd;
    size_t page_size;
    GPtrArray *waiting; /* the buffers that held records at `scanned_at` and still do */
    uint64_t scanned_at;
    Record record;
    ProcessEvent event;
};

static bool map_buffer(ProcessEvents *events, int fd, GError **error)
{
    Buffer buffer = {
        mmap(NULL, events->page_size + BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    if (buffer.control == MAP_FAILED)
        return fail_with(error, KILN_ERROR_FAILED,
                         "cannot map a perf buffer: %s: raise kernel.perf_event_mlock_kb, or add "
                         "CAP_IPC_LOCK",
                         g_strerror(errno));
    g_array_append_val(events->buffers, buffer);
    epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    return true;
}

ProcessEvents *process_events_new(GError **error)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .watermark = true,
        .wakeup_watermark = BUFFER_BYTES / 4,
    };
    GArray *descriptors = perf_event_open_on_cpus(attributes, error);
    if (!descriptors)
        return NULL;

    ProcessEvents *events = g_new0(ProcessEvents, 1);
    events->descriptors = descriptors;
    events->buffers = g_array_new(false, false, sizeof(Buffer));
    events->waiting = g_ptr_array_new();
    events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    events->page_size = sysconf(_SC_PAGESIZE);
    for (unsigned i = 0; i < descriptors->len; i++) {
        if (!map_buffer(events, g_array_index(descriptors, int, i), error)) {
            process_events_free(events);
            return NULL;
        }
    }
    return events;
}

void process_events_free(ProcessEvents *events)
{
    for (unsigned i = 0; i < events->buffers->len; i++)
        munmap(g_array_index(events->buffers, Buffer, i).control, events->page_size + BUFFER_BYTES);
    g_array_unref(events->buffers);
    g_array_unref(events->descriptors);
    g_ptr_array_unref(events->waiting);
    close(events->epoll_fd);
    g_free(events);
}

int process_events_fd(const ProcessEvents *events)
{
    return events->epoll_fd;
}

/* Records are aligned to 8 bytes, so only one that is longer can wrap around. */
static const void *at(const Buffer *buffer, uint64_t past_tail)
{
    const struct perf_event_mmap_page *control = buffer->control;
    return (char *)control + control->data_offset + (control->data_tail + past_tail) % BUFFER_BYTES;
}

static bool peek(Buffer *buffer)
{
    if (__atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE) ==
        buffer->control->data_tail)
        return false;
    const struct perf_event_header *header = at(buffer, 0);
    buffer->next_time = *(const uint64_t *)at(buffer, header->size - sizeof(uint64_t));
    return true;
}

static void take(Buffer *buffer, Record *record)
{
    size_t size = ((const struct perf_event_header *)at(buffer, 0))->size;
    size_t kept = MIN(size, sizeof *record);
    size_t before_wrap = MIN(kept, BUFFER_BYTES - buffer->control->data_tail % BUFFER_BYTES);
    memcpy(record, at(buffer, 0), before_wrap);
    memcpy((char *)record + before_wrap, at(buffer, before_wrap), kept - before_wrap);
    __atomic_store_n(&buffer->control->data_tail, buffer->control->data_tail + size,
                     __ATOMIC_RELEASE);
}

static void scan(ProcessEvents *events)
{
    events->scanned_at = time_monotonic();
    g_ptr_array_set_size(events->waiting, 0);
    for (unsigned i = 0; i < events->buffers->len; i++) {
        Buffer *buffer = &g_array_index(events->buffers, Buffer, i);
        if (peek(buffer))
            g_ptr_array_add(events->waiting, buffer);
    }
}

static Buffer *oldest_buffer(const ProcessEvents *events)
{
    Buffer *oldest = NULL;
    for (unsigned i = 0; i < events->waiting->len; i++) {
        Buffer *buffer = events->waiting->pdata[i];
        if (!oldest || buffer->next_time < oldest->next_time)
            oldest = buffer;
    }
    return oldest;
}

/* False for what does not matter here: threads, renames and processes of other namespaces. */
static bool translate(const Record *record, ProcessEvent *event)
{
    event->pid = (pid_t)record->task.pid;
    switch (record->header.type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->type = record->header.type == PERF_RECORD_FORK ? PROCESS_FORKED : PROCESS_EXITED;
        event->parent = (pid_t)record->task.parent;
        return event->pid > 0 && record->task.pid == record->task.thread;
    case PERF_RECORD_COMM:
        event->type = PROCESS_EXECUTED;
        return event->pid > 0 && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
    case PERF_RECORD_MMAP2:
        event->type = PROCESS_MAPPED;
        event->mapping = (MappingReport){
            .start = record->map.start,
            .end = record->map.start + record->map.size,
            .offset = record->map.offset,
            .device = makedev(record->map.major, record->map.minor),
            .inode = record->map.inode,
            .path = record->map.path,
        };
        return event->pid > 0;
    default:
        event->type = PROCESS_EVENTS_LOST;
        return record->header.type == PERF_RECORD_LOST;
    }
}

const ProcessEvent *process_events_next(ProcessEvents *events, uint64_t time)
{
    if (time >= events->scanned_at)
        scan(events);
    for (Buffer *buffer; (buffer = oldest_buffer(events)) && buffer->next_time <= time;) {
        events->event.time = buffer->next_time;
        take(buffer, &events->record);
        if (!peek(buffer))
            g_ptr_array_remove_fast(events->waiting, buffer);
        if (translate(&events->record, &events->event))
            return &events->event;
    }
    return NULL;
}
