/* What the .NET walker and agent/runtimes/dotnet share. */
#pragma once

#include "bpf/records.h"

#define MAX_CLRS 1024

enum {
    WORD_DOTNET_METHOD = FIRST_WORD_OF(RUNTIME_DOTNET), /* where its code starts; has a detail */
    WORD_DOTNET_STUB,
};

/* The tag is 0 for code that is never freed. The offset is that of an instruction's byte. */
#define DOTNET_OFFSET_BITS 24
#define DOTNET_DETAIL(tag, offset)                                                                 \
    FRAME_WORD(WORD_DETAIL, (__u64)(tag) << DOTNET_OFFSET_BITS | DOTNET_OFFSET(offset))
#define DOTNET_TAG(detail) ((__u32)((detail) >> DOTNET_OFFSET_BITS))
#define DOTNET_OFFSET(detail) ((__u32)(detail) & ((1U << DOTNET_OFFSET_BITS) - 1))

/* Offsets and sizes that all supported versions share (codeman.h, method.hpp, methodtable.h). */
enum {
    CLR_FRAGMENT_NEXT = 0,
    CLR_FRAGMENT_START = 8,
    CLR_FRAGMENT_END = 16,
    CLR_FRAGMENT_SECTION = 24,
    CLR_SECTION_FLAGS = 16,
    CLR_SECTION_HEAP = 40,
    CLR_HEAP_MAP_BASE = 32,
    CLR_HEAP_MAP = 40,
    CLR_HEADER_DEBUG_INFO = 0,
    CLR_HEADER_METHOD = 24,
    CLR_HEADER_FUNCTION_COUNT = 32,
    CLR_HEADER_FUNCTIONS = 36,
    CLR_METHOD_CHUNK_INDEX = 2,
    CLR_METHOD_FLAGS = 6,
    CLR_CHUNK_TOKEN_RANGE = 18,
    CLR_CHUNK_SIZE = 24,
    CLR_TYPE_MODULE = 24,
};

#define CLR_LAST_STUB_KIND 15 /* what a stub has in place of its header's address */
#define CLR_TOKEN_PART_BITS 12
#define CLR_DYNAMIC_METHOD 7 /* in a MethodDesc's lowest flags */
#define CLR_NAME_WORDS 16    /* of a dynamic method's name, which its tag covers */

struct dotnet_process {
    __u64 code_ranges; /* ExecutionManager::g_codeRangeMap */
    __u32 dynamic_name;
    __u32 module_allocator;
    __u32 allocator_number; /* which no other LoaderAllocator of the process ever has */
    __u32 unused;
};

#define DOTNET_INLINE static inline __attribute__((always_inline))

DOTNET_INLINE __u64 dotnet_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}
