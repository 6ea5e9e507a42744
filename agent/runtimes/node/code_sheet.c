#include "agent/runtimes/node/code_sheet.h"

#include <string.h>

#include "agent/runtimes/common/runtime.h"
#include "bpf/node.h"

/* Past these, the rest of the code has only its own function, with no line. */
#define MAX_NODES (1 << 15)
#define MAX_SPANS (1 << 16)

typedef struct {
    uint32_t name, file; /* offsets in the texts */
    uint32_t start_line;
} SheetFunction;

typedef struct {
    uint32_t caller, function, line;
} Node;

typedef struct {
    uint32_t position, node;
} Span;

/* The nodes, functions and texts follow the spans. */
struct CodeSheet {
    uint32_t span_count, node_count, function_count;
    Span spans[];
};

struct SheetDraft {
    GArray *functions, *nodes, *spans;
    GString *texts;
    GHashTable *node_ids;
};

static guint node_hash(const void *data)
{
    const Node *node = data;
    return (node->caller * 0x9e3779b1U + node->function) * 0x85ebca6bU + node->line;
}

static gboolean node_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Node)) == 0;
}

SheetDraft *sheet_draft_new(void)
{
    SheetDraft *draft = g_new(SheetDraft, 1);
    *draft = (SheetDraft){
        g_array_new(false, false, sizeof(SheetFunction)),
        g_array_set_size(g_array_new(false, true, sizeof(Node)), SHEET_ROOT + 1),
        g_array_new(false, false, sizeof(Span)),
        g_string_new(NULL),
        g_hash_table_new_full(node_hash, node_equal, g_free, NULL),
    };
    return draft;
}

void sheet_draft_free(SheetDraft *draft)
{
    g_array_unref(draft->functions);
    g_array_unref(draft->nodes);
    g_array_unref(draft->spans);
    g_string_free(draft->texts, true);
    g_hash_table_unref(draft->node_ids);
    g_free(draft);
}

static uint32_t add_text(SheetDraft *draft, const char *text)
{
    uint32_t offset = draft->texts->len;
    g_string_append_len(draft->texts, text, (gssize)strlen(text) + 1);
    return offset;
}

uint32_t sheet_add_function(SheetDraft *draft, const char *name, const char *file,
                            uint32_t start_line)
{
    SheetFunction function = {add_text(draft, name), add_text(draft, file), start_line};
    return g_array_append_val(draft->functions, function)->len - 1;
}

uint32_t sheet_node(SheetDraft *draft, uint32_t caller, uint32_t function, uint32_t line)
{
    Node node = {caller, function, line};
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(draft->node_ids, &node));
    if (id || draft->nodes->len >= MAX_NODES)
        return id;
    id = g_array_append_val(draft->nodes, node)->len - 1;
    g_hash_table_insert(draft->node_ids, g_memdup2(&node, sizeof node), GUINT_TO_POINTER(id));
    return id;
}

/* Lists a node and its callers, innermost first. 0 if they are too many. */
static unsigned chain_of(const Node *nodes, uint32_t node, uint32_t chain[SHEET_MAX_DEPTH])
{
    unsigned depth = 0;
    for (; node != SHEET_ROOT && depth < SHEET_MAX_DEPTH; node = nodes[node].caller)
        chain[depth++] = node;
    return node == SHEET_ROOT ? depth : 0;
}

uint32_t sheet_shared_node(SheetDraft *draft, uint32_t first, uint32_t second)
{
    const Node *nodes = (const Node *)draft->nodes->data;
    uint32_t a[SHEET_MAX_DEPTH], b[SHEET_MAX_DEPTH], shared = SHEET_ROOT;
    for (unsigned i = chain_of(nodes, first, a), j = chain_of(nodes, second, b); i-- && j--;) {
        if (nodes[a[i]].caller != nodes[b[j]].caller ||
            nodes[a[i]].function != nodes[b[j]].function)
            break;
        shared = b[j];
    }
    return shared;
}

void sheet_add_span(SheetDraft *draft, uint32_t position, uint32_t node)
{
    GArray *spans = draft->spans;
    Span span = {position, spans->len + 1 < MAX_SPANS ? node : SHEET_ROOT};
    uint32_t last = spans->len ? g_array_index(spans, Span, spans->len - 1).node : SHEET_ROOT;
    if (span.node != last)
        g_array_append_val(spans, span);
}

static void append_array(GByteArray *bytes, GArray *array)
{
    g_byte_array_append(bytes, (const uint8_t *)array->data,
                        array->len * g_array_get_element_size(array));
}

GByteArray *sheet_draft_finish(const SheetDraft *draft)
{
    CodeSheet head = {draft->spans->len, draft->nodes->len, draft->functions->len};
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (uint8_t *)&head, sizeof head);
    if (draft->spans->len)
        append_array(bytes, draft->spans);
    append_array(bytes, draft->nodes);
    append_array(bytes, draft->functions);
    return g_byte_array_append(bytes, (const uint8_t *)draft->texts->str, draft->texts->len);
}

static uint32_t node_at(const CodeSheet *sheet, uint32_t position)
{
    uint32_t low = 0;
    for (uint32_t high = sheet->span_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (sheet->spans[middle].position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low && position != NODE_NO_POSITION ? sheet->spans[low - 1].node : SHEET_ROOT;
}

StackId code_sheet_push(const CodeSheet *sheet, uint32_t position, StackTable *table,
                        StackId caller)
{
    const Node *nodes = (const Node *)(sheet->spans + sheet->span_count);
    const SheetFunction *functions = (const SheetFunction *)(nodes + sheet->node_count);
    const char *texts = (const char *)(functions + sheet->function_count);
    uint32_t chain[SHEET_MAX_DEPTH];
    unsigned depth = chain_of(nodes, node_at(sheet, position), chain);
    if (!depth) /* the root's fields are those of the code's own function, with no line */
        chain[depth++] = SHEET_ROOT;
    while (depth--) {
        const Node *node = &nodes[chain[depth]];
        const SheetFunction *function = &functions[node->function];
        RuntimeFrame frame = {texts + function->name, texts + function->file, function->start_line,
                              node->line,
                              node->caller == SHEET_ROOT ? FRAME_JAVASCRIPT : FRAME_INLINED};
        caller = runtime_push_frame(table, caller, &frame);
    }
    return caller;
}
