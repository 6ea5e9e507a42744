/* Finds the method that holds an address, and the rule for its frame, as the runtime itself does:
 * a tree by address leads to a heap of code, whose map marks where each method starts. */
#pragma once

#include "bpf/dotnet_frames.h"
#include "bpf/dotnet_methods.h"
#include "bpf/unwind_native.bpf.h"

#define CLR_TOP_LEVEL_SHIFT 49
#define CLR_LAST_LEVEL_SHIFT 17
#define CLR_MAX_FRAGMENTS 64
#define CLR_BUCKET_BYTES 32 /* the map has four bits for each */
#define CLR_UNIT_BYTES (8 * CLR_BUCKET_BYTES)
#define CLR_MAX_UNITS 2048 /* so a method may have 512 KiB */
#define CLR_FUNCTION_SEARCH_STEPS 12
#define CLR_FUNCTION_BYTES (HAS_LINK_REGISTER ? 8 : 12)

enum {
    CLR_COLLECTIBLE = 1,
    CLR_CODE_HEAP = 2,
    CLR_STUB_RANGES = 4,
};

enum dotnet_place {
    DOTNET_ELSEWHERE,
    DOTNET_PRECOMPILED,
    DOTNET_STUB,
    DOTNET_METHOD,
};

struct dotnet_scratch {
    struct dotnet_process clr; /* the walk's */
    __u64 address;             /* that is being looked for */
    __u64 fragment[4];
    __u64 map, map_base, unit;
    __u64 start, header; /* of the method; the second is 0 if it cannot be read */
    __u32 first, count;  /* of its functions, which are its body and its exception handlers */
    bool collectible;
    struct unwind_rule rule;
    struct dotnet_frame frame;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct dotnet_scratch);
} dotnet_scratches SEC(".maps");

static __always_inline struct dotnet_scratch *this_dotnet(void)
{
    return sole_value(&dotnet_scratches);
}

__noinline __u64 read_dotnet_word(__u64 address)
{
    return user_word(address);
}

static inline __u64 dotnet_word(void *memory, __u64 address)
{
    return read_dotnet_word(address);
}

__noinline int step_dotnet_frame(void)
{
    struct dotnet_scratch *scratch = this_dotnet();
    return scratch && dotnet_step(&scratch->frame, HAS_LINK_REGISTER);
}

__noinline int run_dotnet_frame(void)
{
    REPEAT(DOTNET_MAX_STEPS, step_dotnet_frame());
    return 0;
}

DOTNET_INLINE void dotnet_run(struct dotnet_frame *frame)
{
    run_dotnet_frame();
}

static __always_inline bool in_dotnet_fragment(const struct dotnet_scratch *scratch)
{
    __u64 start = scratch->fragment[CLR_FRAGMENT_START / 8];
    return scratch->address - start < scratch->fragment[CLR_FRAGMENT_END / 8] - start;
}

/* The lowest bit of a link in the tree is a flag. */
__noinline int next_dotnet_fragment(void)
{
    struct dotnet_scratch *scratch = this_dotnet();
    if (!scratch)
        return false;
    __u64 next = scratch->fragment[CLR_FRAGMENT_NEXT / 8] & ~1ULL;
    return next && !read_user(scratch->fragment, sizeof scratch->fragment, next) &&
           !in_dotnet_fragment(scratch);
}

/* The address's RangeSection, or 0. */
__noinline __u64 find_dotnet_section(__u64 address)
{
    struct dotnet_scratch *scratch = this_dotnet();
    if (!scratch)
        return 0;
    __u64 link = scratch->clr.code_ranges;
    for (int shift = CLR_TOP_LEVEL_SHIFT; shift >= CLR_LAST_LEVEL_SHIFT && link; shift -= 8)
        link = read_dotnet_word(link + 8 * (address >> shift & 0xff)) & ~1ULL;
    scratch->address = address;
    scratch->fragment[CLR_FRAGMENT_NEXT / 8] = link;
    scratch->fragment[CLR_FRAGMENT_START / 8] = scratch->fragment[CLR_FRAGMENT_END / 8] = 0;
    REPEAT(CLR_MAX_FRAGMENTS, next_dotnet_fragment());
    return in_dotnet_fragment(scratch) ? scratch->fragment[CLR_FRAGMENT_SECTION / 8] : 0;
}

/* A unit of the map has eight buckets, the first in its top bits. Each is 0, or one more than the
 * word in it at which a method starts. From .NET 10 on, a unit that one method covers has that
 * method's offset instead, with 9 added to its lowest four bits after they are divided by 4. */
__noinline int search_dotnet_unit(void)
{
    struct dotnet_scratch *scratch = this_dotnet();
    __u32 unit;
    if (!scratch || read_user(&unit, sizeof unit, scratch->map + sizeof unit * scratch->unit))
        return false;
    if ((unit & 15) > 8) {
        scratch->start = scratch->map_base + (unit & ~15U) + 4 * ((unit & 15) - 9);
        return false;
    }
    __u64 bucket = scratch->map_base + (scratch->unit + 1) * CLR_UNIT_BYTES;
    for (int i = 0; i < 8; i++, unit >>= 4) {
        bucket -= CLR_BUCKET_BYTES;
        __u64 start = bucket + 4 * (unit & 15) - 4;
        if (unit & 15 && start <= scratch->address) {
            scratch->start = start;
            return false;
        }
    }
    return scratch->unit-- > 0;
}

/* Returns an enum dotnet_place. For a method, it sets `start`, `header` and `collectible`. */
__noinline int find_dotnet_code(__u64 address)
{
    struct dotnet_scratch *scratch = this_dotnet();
    __u64 section = find_dotnet_section(address);
    if (!scratch || !section)
        return DOTNET_ELSEWHERE;
    __u64 flags = read_dotnet_word(section + CLR_SECTION_FLAGS);
    if (!(flags & CLR_CODE_HEAP))
        return flags & CLR_STUB_RANGES ? DOTNET_STUB : DOTNET_PRECOMPILED;

    __u64 heap = read_dotnet_word(section + CLR_SECTION_HEAP);
    scratch->collectible = flags & CLR_COLLECTIBLE;
    scratch->map_base = read_dotnet_word(heap + CLR_HEAP_MAP_BASE);
    scratch->map = read_dotnet_word(heap + CLR_HEAP_MAP);
    scratch->unit = (address - scratch->map_base) / CLR_UNIT_BYTES;
    scratch->start = 0;
    REPEAT(CLR_MAX_UNITS, search_dotnet_unit());
    if (!scratch->start)
        return DOTNET_ELSEWHERE;
    scratch->header = read_dotnet_word(scratch->start - sizeof(__u64));
    return scratch->header - 1 < CLR_LAST_STUB_KIND ? DOTNET_STUB : DOTNET_METHOD;
}

static __always_inline __u64 dotnet_function(const struct dotnet_scratch *scratch, __u64 index)
{
    return scratch->header + CLR_HEADER_FUNCTIONS + index * CLR_FUNCTION_BYTES;
}

/* Here `address` counts from where the functions' own numbers do. */
__noinline int halve_dotnet_functions(void)
{
    struct dotnet_scratch *scratch = this_dotnet();
    if (!scratch || scratch->count <= 1)
        return false;
    __u32 half = scratch->count / 2;
    if ((__u32)read_dotnet_word(dotnet_function(scratch, scratch->first + half)) <=
        scratch->address)
        scratch->first += half;
    scratch->count -= half;
    return true;
}

/* Copies a function's unwind information. */
static __always_inline bool read_dotnet_info(struct dotnet_frame *frame, __u64 address)
{
    __u64 header = read_dotnet_word(address);
    __u64 size = dotnet_info_size(header, HAS_LINK_REGISTER);
    KEEP_IN_REGISTER(size);
    return header && size <= DOTNET_INFO_BYTES && !read_user(frame->bytes, size, address);
}

/* The code's page may be the last. */
static __always_inline bool read_dotnet_epilogue(struct dotnet_frame *frame, __u64 address)
{
    __u64 rest = PAGE_BYTES - address % PAGE_BYTES;
    KEEP_IN_REGISTER(rest);
    return !read_user(frame->bytes, DOTNET_EPILOGUE_BYTES, address) ||
           (rest < DOTNET_EPILOGUE_BYTES && !read_user(frame->bytes, rest, address));
}

/* Sets `rule`, in the method that was last found. False if there is none. */
__noinline int find_dotnet_rule(__u64 address, bool interrupted)
{
    struct dotnet_scratch *scratch = this_dotnet();
    if (!scratch || !scratch->header)
        return false;
    __u64 counts = read_dotnet_word(scratch->header + CLR_HEADER_FUNCTION_COUNT);
    __u64 base = scratch->start - (counts >> 32);
    scratch->address = address - base;
    scratch->first = 0;
    scratch->count = counts;
    REPEAT(CLR_FUNCTION_SEARCH_STEPS, halve_dotnet_functions());
    __u32 function[CLR_FUNCTION_BYTES / sizeof(__u32)];
    if (scratch->count != 1 ||
        read_user(function, sizeof function, dotnet_function(scratch, scratch->first)))
        return false;

    struct dotnet_frame *frame = &scratch->frame;
    __u32 offset = scratch->address - function[0];
    if (HAS_LINK_REGISTER || !interrupted || !read_dotnet_epilogue(frame, address) ||
        !dotnet_undo_epilogue_x86_64(frame, offset, function[1] - function[0])) {
        if (!read_dotnet_info(frame, base + function[HAS_LINK_REGISTER ? 1 : 2]))
            return false;
        dotnet_undo(frame, offset, HAS_LINK_REGISTER);
    }
    scratch->rule = dotnet_rule(frame, HAS_LINK_REGISTER);
    return scratch->rule.kind != UNWIND_NO_INFO;
}

__noinline __u64 find_dotnet_tag(void)
{
    const struct dotnet_scratch *scratch = this_dotnet();
    return scratch ? dotnet_tag(&scratch->clr, NULL, scratch->header) : 0;
}
