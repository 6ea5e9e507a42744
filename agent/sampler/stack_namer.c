#include "agent/sampler/stack_namer.h"

#define CACHE_BITS 16
#define RUNTIME_FRAME_NAME "[runtime]"

/* A stack is known by a hash of its space and its words, from the root. */
typedef struct {
    uint64_t hash;
    StackId stack;
    bool cut;
    bool in_runtime; /* it has a runtime's word */
    FrameTraits traits;
} KnownStack;

/* Where a frame is. With no binary, it has only `label` and `offset` to show. */
typedef struct {
    Binary *binary;
    const char *label;
    uint64_t offset;
    FrameKind kind;
    bool astray;
} Place;

struct StackNamer {
    Binaries *binaries;
    Symbolizer *symbolizer;
    Runtimes *runtimes;
    StackTable *table;
    uint64_t generation; /* part of each hash, so that a new table finds nothing in the cache */
    KnownStack cache[1 << CACHE_BITS];

    /* For the stack in hand, indexed like its words. */
    uint64_t hashes[MAX_FRAME_WORDS];
    Place places[MAX_FRAME_WORDS];
};

StackNamer *stack_namer_new(Binaries *binaries, Symbolizer *symbolizer, Runtimes *runtimes)
{
    StackNamer *namer = g_new0(StackNamer, 1);
    namer->binaries = binaries;
    namer->symbolizer = symbolizer;
    namer->runtimes = runtimes;
    return namer;
}

void stack_namer_free(StackNamer *namer)
{
    g_free(namer);
}

void stack_namer_set_table(StackNamer *namer, StackTable *table)
{
    namer->table = table;
    namer->generation++;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0xa0761d6478bd642f) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static KnownStack *slot_for(StackNamer *namer, uint64_t hash)
{
    return &namer->cache[hash >> (64 - CACHE_BITS)];
}

static bool is_runtime_word(uint64_t word)
{
    return WORD_KIND(word) >= WORD_FIRST_RUNTIME && WORD_KIND(word) != WORD_KERNEL;
}

static Place locate(StackNamer *namer, const RawStack *raw, uint32_t index)
{
    uint64_t word = raw->words[index];
    if (WORD_KIND(word) == WORD_KERNEL)
        return (Place){symbolizer_kernel(namer->symbolizer), .offset = word - (index > 0)};
    if (is_runtime_word(word))
        return (Place){.label = RUNTIME_FRAME_NAME, .kind = FRAME_JIT};

    bool is_return = WORD_KIND(word) != WORD_INSTRUCTION;
    uint64_t address = WORD_VALUE(word) - is_return;
    const Mapping *mapping = address_space_find(raw->space, address);
    if (!mapping)
        return (Place){.offset = address, .astray = is_return};
    if (!mapping->file)
        return (Place){.label = GENERATED_CODE_NAME, .offset = address, .kind = FRAME_JIT};
    return (Place){binaries_recall(namer->binaries, mapping->file), mapping->file->path,
                   address - mapping->start + mapping->offset};
}

static StackId truncated_root(StackTable *table)
{
    FrameId frame = stack_table_add_named_frame(table, TRUNCATED_FRAME_NAME, FRAME_NATIVE);
    return stack_table_push(table, STACK_ROOT, frame);
}

static StackId push_place(StackTable *table, const Place *place, StackId caller)
{
    if (place->astray)
        return truncated_root(table);
    if (place->binary)
        return binary_push_frames(place->binary, place->offset, table, caller);
    Frame frame = {
        .kind = place->kind,
        .binary = stack_table_add_string(table, place->label),
        .offset = place->offset,
    };
    return stack_table_push(table, caller, stack_table_add_frame(table, frame));
}

/* For a word that no runtime has named. */
static void add_traits(const StackNamer *namer, const RawStack *raw, uint32_t index,
                       KnownStack *known)
{
    const Place *place = &namer->places[index];
    enum runtime_kind runtime = runtime_set_find_code(raw->runtimes, raw->words[index]);
    if (place->astray)
        known->traits = (FrameTraits){0};
    else if (place->kind == FRAME_JIT)
        known->traits.generated = true;
    else if (runtime)
        known->traits.runtime = runtime;
    else if (place->label)
        frame_traits_add_native(&known->traits, namer->table, known->stack, place->label);
}

static void push_word(StackNamer *namer, const RawStack *raw, uint32_t index, KnownStack *known)
{
    const Place *place = &namer->places[index];
    uint64_t word = raw->words[index];
    known->hash = namer->hashes[index];
    known->cut |= place->astray;
    known->in_runtime |= is_runtime_word(word);
    /* A runtime's frames hold, whatever became of the native walk below them. */
    if ((place->astray && known->in_runtime) || WORD_KIND(word) == WORD_DETAIL)
        return;
    uint64_t next = index + 1 < raw->count ? raw->words[index + 1] : 0;
    uint64_t detail = WORD_KIND(next) == WORD_DETAIL ? next : 0;
    if (place->kind == FRAME_JIT && runtimes_push_frames(namer->runtimes, raw->runtimes, word,
                                                         detail, namer->table, &known->stack)) {
        frame_traits_add_runtimes(&known->traits, namer->table, known->stack);
    } else {
        known->stack = push_place(namer->table, place, known->stack);
        add_traits(namer, raw, index, known);
    }
}

/* Sets `known` to the longest remembered part of the stack, and returns how many words are left. */
static uint32_t find_known_callers(StackNamer *namer, const RawStack *raw, KnownStack *known)
{
    uint64_t epoch = runtime_set_epoch(raw->runtimes);
    uint64_t hash = mix(mix(namer->generation * 2 + !raw->truncation, epoch), raw->space->serial);
    for (uint32_t i = raw->count; i-- > 0;)
        namer->hashes[i] = hash = mix(hash, raw->words[i]);
    for (uint32_t i = 0; i < raw->count; i++) {
        *known = *slot_for(namer, namer->hashes[i]);
        if (known->hash == namer->hashes[i])
            return i;
    }
    *known = (KnownStack){.stack = raw->truncation ? truncated_root(namer->table) : STACK_ROOT};
    return raw->count;
}

bool stack_namer_name(StackNamer *namer, RawStack *raw, bool impatient, StackId *stack)
{
    KnownStack known;
    uint32_t new_words = find_known_callers(namer, raw, &known);
    bool resolved = true;
    for (uint32_t i = 0; i < new_words; i++) {
        const Place *place = &namer->places[i];
        namer->places[i] = locate(namer, raw, i);
        resolved &= !place->binary || binary_resolve(place->binary, place->offset);
        if (i + 1 < raw->count && WORD_KIND(raw->words[i + 1]) == WORD_DETAIL)
            resolved &= runtimes_is_resolved(raw->runtimes, raw->words[i], raw->words[i + 1]);
    }
    if (!resolved && !impatient)
        return false;

    for (uint32_t i = new_words; i-- > 0;) {
        push_word(namer, raw, i, &known);
        if (resolved)
            *slot_for(namer, known.hash) = known;
    }
    if (known.cut && !raw->truncation)
        raw->truncation = TRUNCATED_UNKNOWN_CODE;
    raw->traits = known.traits;
    *stack = known.stack;
    return true;
}
