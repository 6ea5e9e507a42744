/* The agent's view of one process's V8 heap: objects, their tags, strings and tables. Whatever is
 * read may be torn or stale, so it counts only if a tag matches and nothing has moved. */
#pragma once

#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/common/process_memory.h"
#include "agent/runtimes/node/v8_versions.h"
#include "bpf/node_objects.h"

#define V8_MAX_TABLE_BYTES (1 << 20)

typedef struct {
    struct node_reader reader; /* first, so that node_read finds the rest */
    ProcessMemory memory;
    V8Layout layout;
    FrameCache *cache;
    uint64_t serial;   /* its keys' owner */
    GHashTable *lines; /* during a reading: the memory that its small reads came from */
    size_t room;       /* the bytes that the reading may yet copy */
} V8Heap;

/* Every read is between these two. */
void v8_begin(V8Heap *heap);
void v8_end(V8Heap *heap);

/* Whether no read has failed, and each field that was read is still as it was. If one is not, the
 * collector may have moved an object, and what was read of it may be its successor's. */
bool v8_nothing_moved(V8Heap *heap);

/* Once one has failed, or the process's budget is spent, all reads fail. */
void v8_read(V8Heap *heap, void *to, size_t size, uint64_t address);

NODE_INLINE void node_read(struct node_reader *reader, void *to, __u32 size, __u64 address)
{
    v8_read((V8Heap *)reader, to, size, address);
}

/* Charges the budget for decoding so many items. False, with the reader failed, if it is spent. */
bool v8_spend(V8Heap *heap, size_t items);

/* The same for memory, of which each reading has a few MiB. */
bool v8_take_room(V8Heap *heap, size_t bytes);

/* Adds to the cache at a cost to the budget, so that one process cannot keep emptying it. */
const void *v8_keep(V8Heap *heap, FrameKey key, const void *value, size_t size);

/* What BPF gives for them, or 0. They leave the function or the code in the reader. */
uint32_t v8_function_tag(V8Heap *heap, uint64_t shared);
uint32_t v8_code_tag(V8Heap *heap, uint64_t code);

/* A function's BytecodeArray, or 0. */
uint64_t v8_bytecode_of(V8Heap *heap, uint64_t shared);

/* Copies `count` UTF-16 units of a string, from the one at `from`. */
bool v8_string_units(V8Heap *heap, uint64_t string, uint32_t from, uint32_t count, uint16_t *units);

/* A new UTF-8 copy of a string's first 1,024 units. It is empty for any other object. */
char *v8_string_text(V8Heap *heap, uint64_t string);

/* Bytes that are decoded in order. Past their end they are zeros. */
typedef struct {
    const uint8_t *bytes;
    size_t size, at;
} V8Stream;

/* A new copy of an array of bytes, or of those at an address. It is empty if they are too many. */
GByteArray *v8_byte_array(V8Heap *heap, uint64_t array);
GByteArray *v8_bytes_at(V8Heap *heap, uint64_t address, size_t size);

/* Little-endian, of up to 8 bytes. */
uint64_t v8_stream_fixed(V8Stream *stream, unsigned size);

/* Seven bits a byte, from the lowest. */
uint64_t v8_stream_number(V8Stream *stream);
