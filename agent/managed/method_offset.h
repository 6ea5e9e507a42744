/* Code that the JIT has made is in no file. To have it named like any other, the agent asks its
 * assembly's file about an offset that no file reaches, which says which method and where. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define METHOD_OFFSET_MARK (1ULL << 63)
#define METHOD_FIELD_BITS 20
#define METHOD_FIELD_MASK ((1U << METHOD_FIELD_BITS) - 1)
/* An assembly goes on for longer than this after its metadata. */
#define METHOD_POSITION_BYTES 512
#define NO_IL_OFFSET METHOD_FIELD_MASK

typedef struct {
    uint64_t position; /* in the file, of the assembly's start or its metadata */
    uint32_t row;      /* in its table of methods */
    uint32_t il_offset;
} MethodOffset;

/* A method whose numbers do not fit gets no name, or no line. */
static inline uint64_t method_offset_pack(MethodOffset method)
{
    bool fits = method.row <= METHOD_FIELD_MASK && method.position <= INT32_MAX;
    uint64_t block = (method.position + METHOD_POSITION_BYTES - 1) / METHOD_POSITION_BYTES;
    uint64_t place = fits ? block << METHOD_FIELD_BITS | method.row : 0;
    return METHOD_OFFSET_MARK | place << METHOD_FIELD_BITS |
           (method.il_offset < NO_IL_OFFSET ? method.il_offset : NO_IL_OFFSET);
}

static inline MethodOffset method_offset_unpack(uint64_t offset)
{
    return (MethodOffset){
        ((offset & ~METHOD_OFFSET_MARK) >> 2 * METHOD_FIELD_BITS) * METHOD_POSITION_BYTES,
        offset >> METHOD_FIELD_BITS & METHOD_FIELD_MASK,
        offset & METHOD_FIELD_MASK,
    };
}
