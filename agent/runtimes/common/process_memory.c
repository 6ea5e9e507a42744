#include "agent/runtimes/common/process_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/files/errand.h"
#include "agent/process/procfs.h"

#define PAGE_BYTES ((uint64_t)getpagesize())
#define BYTES_FOR_A_PEEK 4096
#define PAGE_IS_PRESENT ((uint64_t)1 << 63)
#define FAULT_PATIENCE_MS 500

typedef struct {
    pid_t pid;
    uint64_t address;
} Fault;

ProcessMemory process_memory_open(pid_t pid, uint32_t target)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", procfs_live_thread(pid));
    return (ProcessMemory){pid, target, open(path, O_RDONLY | O_CLOEXEC),
                           .reads_left = PEEKS_AT_ONCE};
}

void process_memory_close(ProcessMemory *memory)
{
    if (memory->pagemap_fd >= 0)
        close(memory->pagemap_fd);
}

bool process_memory_refill(ProcessMemory *memory)
{
    int64_t now = g_get_monotonic_time();
    double earned = (double)(now - memory->refilled) / G_USEC_PER_SEC * PEEKS_PER_SECOND;
    memory->reads_left = MIN(memory->reads_left + earned, PEEKS_AT_ONCE);
    if (now / G_USEC_PER_SEC != memory->refilled / G_USEC_PER_SEC)
        memset(memory->resident, 0, sizeof memory->resident);
    memory->refilled = now;
    memory->blocked = false;
    return memory->reads_left > 0;
}

/* Another thread's id is not kept: once that has ended, any process can get it. */
static size_t copy(pid_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec here = {to, size}, there = {(void *)address, size};
    ssize_t count = process_vm_readv(pid, &here, 1, &there, 1, 0);
    if (count < 0 && errno == ESRCH)
        count = process_vm_readv(procfs_live_thread(pid), &here, 1, &there, 1, 0);
    return MAX(count, 0);
}

static void run_fault(void *box)
{
    const Fault *fault = box;
    char byte;
    copy(fault->pid, fault->address, &byte, 1);
}

/* False if reading the page would block. One that is not mapped fails at once. */
static bool bring_in(ProcessMemory *memory, uint64_t page)
{
    uint64_t *known = &memory->resident[page % KNOWN_RESIDENT_PAGES], entry = 0;
    if (*known == page)
        return true;
    if (pread(memory->pagemap_fd, &entry, sizeof entry, (off_t)(page * sizeof entry)) > 0 &&
        entry & PAGE_IS_PRESENT) {
        *known = page;
        return true;
    }
    memory->reads_left -= PEEKS_FOR_A_FAULT;
    Fault *fault = g_atomic_rc_box_new(Fault);
    *fault = (Fault){memory->pid, page * PAGE_BYTES};
    ErrandPlace place = {PLACE_MEMORY, memory->target};
    bool done = errand_run(place, FAULT_PATIENCE_MS, run_fault, fault, NULL) == ERRAND_DONE;
    g_atomic_rc_box_release(fault);
    return done;
}

static size_t read_some(ProcessMemory *memory, uint64_t address, void *to, size_t size)
{
    memory->reads_left -= 1 + (double)size / BYTES_FOR_A_PEEK;
    /* A range that wraps round ends before it starts. */
    uint64_t last = (address + size - 1) / PAGE_BYTES;
    for (uint64_t page = address / PAGE_BYTES; size && page <= last; page++) {
        if (!bring_in(memory, page)) {
            memory->failed = memory->blocked = true;
            return 0;
        }
    }
    return copy(memory->pid, address, to, size);
}

bool peek_bytes(ProcessMemory *memory, uint64_t address, void *to, size_t size)
{
    bool whole = read_some(memory, address, to, size) == size;
    memory->failed |= !whole;
    return whole;
}

uint64_t peek_number(ProcessMemory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return peek_bytes(memory, address, &number, size) ? number : 0;
}

uint64_t peek_pointer(ProcessMemory *memory, uint64_t address)
{
    return peek_number(memory, address, sizeof(uint64_t));
}

char *peek_string(ProcessMemory *memory, uint64_t address)
{
    char text[127];
    return g_strndup(text, read_some(memory, address, text, sizeof text));
}
