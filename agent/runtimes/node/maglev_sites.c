#include "agent/runtimes/node/maglev_sites.h"

#include <string.h>

#include "agent/runtimes/common/architecture.h"
#include "agent/runtimes/node/safepoints.h"

#define EXITS_AFTER_INLININGS 4 /* in DeoptimizationData */
#define MAX_OPERATIONS 16384    /* in one translation */
#define MAX_OPERANDS 9

/* A translation's first two opcodes are interpreted frames, and the next two are builtins'. */
#define INTERPRETED_OPCODES 2
#define JAVASCRIPT_OPCODES 4

/* A way out to the interpreter, as three Smis. */
typedef struct {
    uint64_t bytecode, translation, offset;
} Exit;

static void add_site(GArray *sites, uint32_t end, const Exit *exit)
{
    MaglevSite site = {end, node_smi(exit->translation)};
    g_array_append_val(sites, site);
}

static void add_calls(V8Heap *heap, const struct node_code *code, const Exit *exits,
                      size_t exit_count, GArray *sites)
{
    g_autoptr(GArray) safepoints = safepoints_read(heap, code);
    for (unsigned i = 0; i < safepoints->len; i++) {
        const Safepoint *call = &g_array_index(safepoints, Safepoint, i);
        if (call->exit < exit_count) {
            add_site(sites, call->end, &exits[call->exit]);
            add_site(sites, call->redirected, &exits[call->exit]);
        }
    }
}

/* If a conditional jump ends at `end`, where it leads. Else 0. */
static uint32_t jump_target(const uint8_t *code, uint32_t end, bool arm64)
{
    uint32_t last;
    memcpy(&last, code + end - sizeof last, sizeof last);
    if (!arm64)
        return code[end - 6] == 0x0f && code[end - 5] >> 4 == 8 ? end + last : 0;
    bool is_long = (last & 0xff000010) == 0x54000000 || (last & 0x7e000000) == 0x34000000;
    bool is_short = (last & 0x7e000000) == 0x36000000; /* tbz, where b.cond and cbz are long */
    if (end % 4 || (!is_long && !is_short))
        return 0;
    return end - 4 + (last >> 5 & (is_long ? 0x7ffff : 0x3fff)) * 4;
}

static int compare_exit(const void *offset, const void *exit)
{
    uint32_t a = *(const uint32_t *)offset, b = node_smi(((const Exit *)exit)->offset);
    return (a > b) - (a < b);
}

/* A check is a jump to an exit. */
static void add_checks(V8Heap *heap, const struct node_code *code, const Exit *exits,
                       size_t exit_count, GArray *sites)
{
    g_autoptr(GByteArray) bytes = v8_bytes_at(heap, code->start, code->size);
    bool arm64 = runtime_is_arm64();
    for (uint32_t end = 8; end <= bytes->len; end++) {
        uint32_t target = jump_target(bytes->data, end, arm64);
        const Exit *exit =
            target ? bsearch(&target, exits, exit_count, sizeof *exits, compare_exit) : NULL;
        if (exit)
            add_site(sites, end, exit);
    }
}

static int compare_sites(const void *first, const void *second)
{
    const MaglevSite *a = first, *b = second;
    return (a->position > b->position) - (a->position < b->position);
}

GArray *maglev_sites(V8Heap *heap, const struct node_code *code)
{
    GArray *sites = g_array_new(false, false, sizeof(MaglevSite));
    size_t first = heap->reader.layout.data_inlinings + EXITS_AFTER_INLININGS;
    size_t length = node_length(&heap->reader, code->data);
    g_autoptr(GByteArray) bytes =
        v8_bytes_at(heap, code->data - 1 + V8_ARRAY_ITEMS + first * sizeof(uint64_t),
                    (length - first) * sizeof(uint64_t));
    size_t count = bytes->len / sizeof(Exit);
    if (count) {
        add_calls(heap, code, (const Exit *)bytes->data, count, sites);
        add_checks(heap, code, (const Exit *)bytes->data, count, sites);
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

typedef struct {
    unsigned opcode;
    uint64_t operands[MAX_OPERANDS];
} Operation;

static Operation next_operation(V8Stream *stream, const char *counts, size_t opcodes)
{
    Operation operation = {v8_stream_fixed(stream, 1)};
    for (int i = 0; operation.opcode < opcodes && i < counts[operation.opcode] - '0'; i++)
        operation.operands[i] = v8_stream_number(stream);
    return operation;
}

/* The lowest bit is the sign. */
static uint32_t signed_operand(uint64_t operand)
{
    return operand & 1 ? -(operand >> 1) : operand >> 1;
}

/* A translation starts with how far back its basis is, and its counts of frames. Its last opcode,
 * and each number past that, says that so many operations are those of the basis. */
unsigned maglev_frames(V8Heap *heap, const GByteArray *translations, uint32_t translation,
                       MaglevFrame frames[MAGLEV_MAX_FRAMES])
{
    const char *counts = heap->layout.operand_counts;
    size_t opcodes = strlen(counts), done = 0;
    V8Stream own = {translations->data, translations->len, translation}, basis = own;
    Operation begin = next_operation(&own, counts, opcodes);
    basis.at -= begin.operands[0];
    next_operation(&basis, counts, opcodes);

    uint32_t left = signed_operand(begin.operands[2]), count = 0;
    for (uint64_t same = 0; left && count < MAGLEV_MAX_FRAMES && done < MAX_OPERATIONS; done++) {
        Operation operation = next_operation(&basis, counts, opcodes);
        if (!same) {
            Operation next = next_operation(&own, counts, opcodes);
            if (next.opcode < opcodes - 1)
                operation = next;
            else
                same = next.opcode < opcodes ? next.operands[0] : next.opcode - opcodes;
        }
        same -= same > 0;
        left -= operation.opcode < JAVASCRIPT_OPCODES;
        if (operation.opcode < INTERPRETED_OPCODES)
            frames[count++] = (MaglevFrame){signed_operand(operation.operands[1]),
                                            signed_operand(operation.operands[0]) + 1};
    }
    return v8_spend(heap, done) && !left && own.at <= own.size ? count : 0;
}
