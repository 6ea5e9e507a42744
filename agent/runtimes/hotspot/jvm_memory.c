#include "agent/runtimes/hotspot/jvm_memory.h"

#include <glib.h>
#include <sys/uio.h>

#define PAGE_BYTES 4096

bool jvm_memory_refill(JvmMemory *memory)
{
    int64_t now = g_get_monotonic_time();
    double earned = (double)(now - memory->refilled) / G_USEC_PER_SEC * JVM_READS_PER_SECOND;
    memory->reads_left = MIN(memory->reads_left + earned, JVM_READS_AT_ONCE);
    memory->refilled = now;
    return memory->reads_left > 0;
}

static size_t read_some(JvmMemory *memory, uint64_t address, void *to, size_t size)
{
    memory->reads_left -= 1 + (double)size / PAGE_BYTES;
    ssize_t count = process_vm_readv(memory->pid, &(struct iovec){to, size}, 1,
                                     &(struct iovec){(void *)address, size}, 1, 0);
    return MAX(count, 0);
}

bool jvm_read(JvmMemory *memory, uint64_t address, void *to, size_t size)
{
    bool whole = read_some(memory, address, to, size) == size;
    memory->failed |= !whole;
    return whole;
}

uint64_t jvm_number(JvmMemory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return jvm_read(memory, address, &number, size) ? number : 0;
}

uint64_t jvm_pointer(JvmMemory *memory, uint64_t address)
{
    return jvm_number(memory, address, sizeof(uint64_t));
}

char *jvm_string(JvmMemory *memory, uint64_t address)
{
    char text[127];
    return g_strndup(text, read_some(memory, address, text, sizeof text));
}
