/* Nodes come in chains, each called by the one before it, and most of a table's nodes directly
 * follow their caller too. So a chain runs along the table until the two part, and needs the index
 * only there. All chains take such a step in a round, after asking for the memory that it reads. */
#include "collector/store/stack_finder.h"

#define CHAINS_AT_ONCE 64
#define USUAL_RUN 7

/* Indexing a node costs about this many times less than looking one up. */
#define INDEXED_PER_ASKED 8

struct StackFinder {
    const StackTable *table;
    uint64_t asked;

    /* The nodes below `indexed` that do not follow their caller; 0 where free. */
    StackId *slots;
    size_t slot_count, slots_used;
    StackId indexed;
};

/* Where a chain has come to. */
typedef struct {
    uint32_t at;
    StackNode wanted;
    size_t slot;
} Chain;

typedef struct {
    const StackFinder *finder;
    const StackNode *nodes;
    const uint32_t *distances;
    const FrameId *frames;
    size_t count;
    StackId *ids;
} Search;

StackFinder *stack_finder_new(const StackTable *table)
{
    StackFinder *finder = g_new(StackFinder, 1);
    *finder = (StackFinder){table};
    return finder;
}

void stack_finder_free(StackFinder *finder)
{
    g_free(finder->slots);
    g_free(finder);
}

static size_t first_slot(const StackFinder *finder, StackNode node)
{
    uint64_t mixed = ((uint64_t)node.caller << 32 | node.frame) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32 & (finder->slot_count - 1);
}

static size_t next_slot(const StackFinder *finder, size_t slot)
{
    return (slot + 1) & (finder->slot_count - 1);
}

/* Keeps at least half of the slots free. */
static void update_index(StackFinder *finder)
{
    const StackNode *nodes = stack_table_stacks(finder->table);
    const StackId count = stack_table_size(finder->table).stacks;
    for (StackId id = finder->indexed; id < count; id++)
        finder->slots_used += nodes[id].caller + 1 != id;
    if (2 * finder->slots_used > finder->slot_count) {
        g_free(finder->slots);
        finder->slot_count = (size_t)1 << g_bit_storage(2 * finder->slots_used);
        finder->slots = g_new0(StackId, finder->slot_count);
        finder->indexed = 0;
    }
    for (StackId id = finder->indexed; id < count; id++) {
        if (nodes[id].caller + 1 == id)
            continue;
        size_t slot = first_slot(finder, nodes[id]);
        while (finder->slots[slot])
            slot = next_slot(finder, slot);
        finder->slots[slot] = id;
    }
    finder->indexed = count;
}

static bool is_node(const Search *search, StackId id, StackNode node)
{
    return id < search->finder->indexed && memcmp(&search->nodes[id], &node, sizeof node) == 0;
}

static StackId look_up(const Search *search, const Chain *chain)
{
    if (is_node(search, chain->wanted.caller + 1, chain->wanted))
        return chain->wanted.caller + 1;
    const StackId *slots = search->finder->slots;
    for (size_t slot = chain->slot; slots[slot]; slot = next_slot(search->finder, slot))
        if (is_node(search, slots[slot], chain->wanted))
            return slots[slot];
    return STACK_NOT_FOUND;
}

/* False once the chain has ended, or has left the table. */
static bool step(const Search *search, Chain *chain)
{
    StackId id = look_up(search, chain);
    for (uint32_t at = chain->at; id != STACK_NOT_FOUND; id++) {
        search->ids[at++] = id;
        if (at == search->count || search->distances[at] != 1)
            break;
        if (!is_node(search, id + 1, (StackNode){id, search->frames[at]})) {
            chain->at = at;
            return true;
        }
    }
    return false;
}

/* Asks for what each chain's next step will read: a slot, then the nodes that it may lead to. */
static void prepare_round(const Search *search, Chain *chains, unsigned count)
{
    const StackFinder *finder = search->finder;
    for (Chain *chain = chains; chain < chains + count; chain++) {
        StackId caller = *(search->ids + chain->at - search->distances[chain->at]);
        chain->wanted = (StackNode){caller, search->frames[chain->at]};
        chain->slot = first_slot(finder, chain->wanted);
        __builtin_prefetch(&finder->slots[chain->slot]);
        __builtin_prefetch(&search->nodes[(StackId)(caller + 1)]);
    }
    for (const Chain *chain = chains; chain < chains + count; chain++) {
        StackId likely = finder->slots[chain->slot];
        __builtin_prefetch(&search->nodes[likely]);
        __builtin_prefetch(&search->nodes[MIN(likely + USUAL_RUN, finder->indexed)]);
        __builtin_prefetch(&search->nodes[finder->slots[next_slot(finder, chain->slot)]]);
    }
}

/* Returns how many chains go on. One with no caller yet waits, if an earlier one may still find it.
 */
static unsigned take_round(const Search *search, Chain *chains, unsigned count)
{
    prepare_round(search, chains, count);
    unsigned kept = 0;
    bool any_stepped = false;
    for (Chain *chain = chains; chain < chains + count; chain++) {
        bool ready = chain->wanted.caller != STACK_NOT_FOUND;
        any_stepped |= ready;
        if (ready ? step(search, chain) : any_stepped)
            chains[kept++].at = chain->at;
    }
    return kept;
}

/* Fills the free places with the chains that start from `*next` on. Returns how many there are. */
static unsigned start_chains(const Search *search, size_t *next, Chain *chains, unsigned count)
{
    size_t at = *next;
    for (; count < CHAINS_AT_ONCE && at < search->count; at++) {
        chains[count].at = at;
        count += search->distances[at] != 1 || !at;
    }
    *next = at;
    return count;
}

void stack_finder_find(StackFinder *finder, const uint32_t *distances, const FrameId *frames,
                       size_t count, StackId *ids)
{
    for (size_t i = 0; i < count; i++)
        ids[i] = STACK_NOT_FOUND;
    finder->asked += count;
    if (finder->asked * INDEXED_PER_ASKED < stack_table_size(finder->table).stacks)
        return;

    update_index(finder);
    const Search search = {finder, stack_table_stacks(finder->table), distances, frames, count,
                           ids};
    Chain chains[CHAINS_AT_ONCE];
    size_t next = 0;
    for (unsigned active = 0; active || next < count;)
        active = take_round(&search, chains, start_chains(&search, &next, chains, active));
}
