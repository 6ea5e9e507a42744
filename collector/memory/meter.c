#include "collector/memory/meter.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

/* Left alone, glibc raises these to 32 and 64 MiB, and has eight arenas for each of the node's
 * cores, each of which keeps that much. */
#define OWN_MAPPING_BYTES (4 << 20)
#define KEPT_BYTES_PER_ARENA (8 << 20)
#define MAX_ARENAS 8

static _Thread_local _Atomic int64_t allocated;
static int statm = -1;

void meter_start(void)
{
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES_PER_ARENA);
    mallopt(M_ARENA_MAX, MAX_ARENAS);
    if (statm < 0)
        statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

size_t meter_resident_bytes(void)
{
    char text[128] = {0};
    char *rest = pread(statm, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (!rest)
        return 0;
    size_t resident = g_ascii_strtoull(rest, &rest, 10), shared = g_ascii_strtoull(rest, NULL, 10);
    return (resident - shared) * (size_t)getpagesize();
}

const _Atomic int64_t *meter_of_thread(void)
{
    return &allocated;
}

void meter_trim(void)
{
    malloc_trim(0);
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

#ifndef SANITIZED
/* These stand in front of glibc's own, for the libraries too. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

/* Only this thread writes, so no locked instruction is needed. */
static inline void add(int64_t bytes)
{
    atomic_store_explicit(&allocated,
                          atomic_load_explicit(&allocated, memory_order_relaxed) + bytes,
                          memory_order_relaxed);
}

static inline void *counted(void *block)
{
    add((int64_t)malloc_usable_size(block));
    return block;
}

void *malloc(size_t size)
{
    return counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return counted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    int64_t before = (int64_t)malloc_usable_size(block);
    void *moved = __libc_realloc(block, size);
    if (moved || !size)
        add(-before);
    return counted(moved);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    *block = counted(__libc_memalign(alignment, size));
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    add(-(int64_t)malloc_usable_size(block));
    __libc_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
#endif
