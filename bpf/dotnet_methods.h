/* Says which method some code is, in the same way for the walker and the agent. */
#pragma once

#include "bpf/dotnet.h"

/* Whoever includes this defines it: the word at `address`, or 0. */
static inline __u64 dotnet_word(void *memory, __u64 address);

/* A MethodDesc, as far as one word and its chunk describe it. */
struct dotnet_method {
    __u64 type; /* its MethodTable; 0 for a dynamic method */
    __u32 row;  /* in its module's MethodDef table */
};

DOTNET_INLINE struct dotnet_method dotnet_method_at(void *memory, __u64 method)
{
    __u64 first = dotnet_word(memory, method), part = (1 << CLR_TOKEN_PART_BITS) - 1;
    if ((first >> 8 * CLR_METHOD_FLAGS & 7) == CLR_DYNAMIC_METHOD)
        return (struct dotnet_method){0};
    __u64 chunk = method - CLR_CHUNK_SIZE - 8 * (first >> 8 * CLR_METHOD_CHUNK_INDEX & 0xff);
    __u64 range = dotnet_word(memory, chunk + CLR_CHUNK_TOKEN_RANGE) & part;
    return (struct dotnet_method){dotnet_word(memory, chunk),
                                  range << CLR_TOKEN_PART_BITS | (first & part)};
}

/* A hash of all that decides the name of the code with this header. Never 0. */
DOTNET_INLINE __u32 dotnet_tag(const struct dotnet_process *clr, void *memory, __u64 header)
{
    __u64 address = dotnet_word(memory, header + CLR_HEADER_METHOD);
    __u64 hash = dotnet_mix(address, dotnet_word(memory, header + CLR_HEADER_FUNCTIONS));
    struct dotnet_method method = dotnet_method_at(memory, address);
    if (method.type) {
        __u64 module = dotnet_word(memory, method.type + CLR_TYPE_MODULE);
        __u64 allocator = dotnet_word(memory, module + clr->module_allocator);
        hash = dotnet_mix(dotnet_mix(hash, module), method.row);
        return dotnet_mix(hash, dotnet_word(memory, allocator + clr->allocator_number)) | 1;
    }
    __u64 name = dotnet_word(memory, address + clr->dynamic_name), end = 0;
    for (__u64 i = 0; i < CLR_NAME_WORDS && !end; i++) {
        __u64 text = dotnet_word(memory, name + 8 * i);
        end = (text - 0x0101010101010101ULL) & ~text & 0x8080808080808080ULL; /* at a NUL */
        hash = dotnet_mix(hash, text & (end ^ (end - 1)));
    }
    return hash | 1;
}
