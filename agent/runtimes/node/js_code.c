#include "agent/runtimes/node/js_code.h"

#include "agent/runtimes/node/maglev_sites.h"
#include "agent/runtimes/node/position_table.h"
#include "agent/runtimes/node/script_lines.h"

#define ANONYMOUS_NAME "(anonymous)"
#define EXPORT_NAME "[call to WebAssembly]"
#define OWN_FUNCTION (-1) /* in place of the index of a literal */
#define WASM_SCRIPT 3
#define MAX_INLININGS 4096

/* An inlined call, as V8 stores it. */
typedef struct {
    uint64_t place; /* of the call */
    int32_t literal, padding;
} Inlining;

typedef struct {
    uint64_t shared;
    uint32_t id; /* in the sheet */
    int32_t start, end;
    const ScriptLines *lines;
    GArray *bytecode_positions; /* NULL until they are needed */
} Source;

typedef struct {
    V8Heap *heap;
    SheetDraft *draft;
    uint64_t literals;
    uint32_t literal_count;               /* that are functions, and are covered by the tag */
    Source sources[1 + NODE_MAX_INLINED]; /* the code's own, and then by literal */
} Reading;

/* A module's name is a URL. */
static char *file_name(V8Heap *heap, uint64_t string)
{
    g_autofree char *name = v8_string_text(heap, string);
    char *path = g_str_has_prefix(name, "file:///") ? g_filename_from_uri(name, NULL, NULL) : NULL;
    char *valid = g_utf8_make_valid(path ? path : name, -1);
    g_free(path);
    return valid;
}

static bool read_source(Reading *reading, uint64_t shared, Source *source)
{
    V8Heap *heap = reading->heap;
    if (!node_read_function(&heap->reader, shared))
        return false;
    struct node_function function = heap->reader.function;
    g_autofree char *name = v8_string_text(heap, function.texts[NODE_NAME]);
    g_autofree char *file = file_name(heap, function.texts[NODE_FILE]);
    const ScriptLines *lines = script_lines_of(heap, &function);
    /* A WebAssembly module is a kind of script, and its exports have numbers for names. */
    bool is_export = function.script && node_smi(node_field(&heap->reader, function.script,
                                                            V8_SCRIPT_TYPE)) == WASM_SCRIPT;
    uint32_t id = is_export ? sheet_add_function(reading->draft, EXPORT_NAME, "", 0)
                            : sheet_add_function(reading->draft, *name ? name : ANONYMOUS_NAME,
                                                 file, script_line_at(lines, function.start));
    *source = (Source){shared, id, function.start, function.end, lines};
    return true;
}

/* NULL if the literal is none of the code's functions. */
static Source *source_of(Reading *reading, int64_t literal)
{
    if (literal == OWN_FUNCTION)
        return reading->sources;
    if (literal < 0)
        return NULL;
    Source *source = literal < reading->literal_count ? &reading->sources[1 + literal] : NULL;
    if (source && source->shared)
        return source;
    uint64_t shared = node_item(&reading->heap->reader, reading->literals, literal);
    if (!source)
        return shared == reading->sources->shared ? reading->sources : NULL;
    return read_source(reading, shared, source) ? source : NULL;
}

/* No tag covers a bytecode's positions, so one that is outside its function is not believed. */
static uint32_t node_in(Reading *reading, uint32_t caller, const Source *source, int32_t offset)
{
    bool inside = offset >= source->start && offset <= source->end;
    return sheet_node(reading->draft, caller, source->id,
                      inside ? script_line_at(source->lines, offset) : 0);
}

static uint32_t node_of_place(Reading *reading, const GByteArray *inlinings, SourcePlace place)
{
    size_t inlining_count = MIN(inlinings ? inlinings->len / sizeof(Inlining) : 0, MAX_INLININGS);
    const Source *sources[SHEET_MAX_DEPTH];
    int32_t offsets[SHEET_MAX_DEPTH];
    unsigned depth = 0;
    for (; place.inlining != NOT_INLINED; depth++) {
        if ((size_t)place.inlining >= inlining_count || depth + 1 == SHEET_MAX_DEPTH)
            return SHEET_ROOT;
        const Inlining *call = (const Inlining *)inlinings->data + place.inlining;
        if (!(sources[depth] = source_of(reading, call->literal)))
            return SHEET_ROOT;
        offsets[depth] = place.offset;
        place = source_place_of(call->place);
    }
    uint32_t node = node_in(reading, SHEET_ROOT, reading->sources, place.offset);
    while (node != SHEET_ROOT && depth--)
        node = node_in(reading, node, sources[depth], offsets[depth]);
    return node;
}

/* Code before the first entry is the prologue, which has the function's first line. */
static void add_entries(Reading *reading, const GArray *entries, const GByteArray *inlinings)
{
    const Source *own = reading->sources;
    if (entries->len)
        sheet_add_span(reading->draft, 0, node_in(reading, SHEET_ROOT, own, own->start));
    for (unsigned i = 0; i < entries->len && v8_spend(reading->heap, inlinings ? 16 : 4); i++) {
        const PositionEntry *entry = &g_array_index(entries, PositionEntry, i);
        sheet_add_span(reading->draft, entry->position,
                       node_of_place(reading, inlinings, entry->place));
    }
}

static uint32_t node_of_site(Reading *reading, const GByteArray *translations, MaglevSite site)
{
    MaglevFrame frames[MAGLEV_MAX_FRAMES];
    unsigned count = maglev_frames(reading->heap, translations, site.translation, frames);
    uint32_t node = SHEET_ROOT;
    for (unsigned i = 0; i < count && (!i || node != SHEET_ROOT); i++) {
        Source *source = source_of(reading, i ? (int64_t)frames[i].literal : OWN_FUNCTION);
        if (!source)
            return SHEET_ROOT;
        if (!source->bytecode_positions)
            source->bytecode_positions = position_table_of_bytecode(reading->heap, source->shared);
        node = node_in(reading, node, source,
                       position_table_find(source->bytecode_positions, frames[i].position).offset);
    }
    return node;
}

/* Between two sites, the code is known only to be in the inlined calls that both are in. */
static void add_maglev_sites(Reading *reading, const struct node_code *code)
{
    V8Heap *heap = reading->heap;
    g_autoptr(GArray) sites = maglev_sites(heap, code);
    g_autoptr(GByteArray) translations =
        v8_byte_array(heap, node_item(&heap->reader, code->data, V8_DATA_TRANSLATIONS));
    uint32_t entry = node_in(reading, SHEET_ROOT, reading->sources, reading->sources->start);
    uint32_t last = entry, from = 0;
    for (unsigned i = 0; i < sites->len && !heap->reader.failed; i++) {
        MaglevSite site = g_array_index(sites, MaglevSite, i);
        if (site.position < from || site.position > code->size)
            continue;
        uint32_t node = node_of_site(reading, translations, site);
        sheet_add_span(reading->draft, from, sheet_shared_node(reading->draft, last, node));
        sheet_add_span(reading->draft, site.position, node);
        last = node;
        from = site.position + 1;
    }
    sheet_add_span(reading->draft, from, sheet_shared_node(reading->draft, entry, last));
}

static bool read_optimized(Reading *reading, uint64_t address, uint32_t tag)
{
    V8Heap *heap = reading->heap;
    struct node_reader *reader = &heap->reader;
    if (v8_code_tag(heap, address) != tag)
        return false;
    struct node_code code = reader->code;
    if (!read_source(reading, code.info, reading->sources))
        return false;
    reading->literals = node_item(reader, code.data, reader->layout.data_literals);
    reading->literal_count = node_inlined_count(reader);
    if (code.tier == NODE_MAGLEV && heap->layout.operand_counts) {
        add_maglev_sites(reading, &code);
    } else {
        g_autoptr(GArray) entries = position_table_of_optimized(heap, &code);
        g_autoptr(GByteArray) inlinings =
            v8_byte_array(heap, node_item(reader, code.data, reader->layout.data_inlinings));
        add_entries(reading, entries, inlinings);
    }
    return true;
}

static bool read_unoptimized(Reading *reading, uint64_t shared, bool baseline, uint32_t tag)
{
    V8Heap *heap = reading->heap;
    if (v8_function_tag(heap, shared) != tag || !read_source(reading, shared, reading->sources))
        return false;
    g_autoptr(GArray) entries = baseline ? position_table_of_baseline(heap, shared)
                                         : position_table_of_bytecode(heap, shared);
    add_entries(reading, entries, NULL);
    return true;
}

static GByteArray *read_sheet(V8Heap *heap, uint64_t word, uint32_t tag)
{
    g_autoptr(SheetDraft) draft = sheet_draft_new();
    Reading reading = {heap, draft};
    v8_begin(heap);
    bool found = WORD_KIND(word) == WORD_NODE_OPTIMIZED
                     ? read_optimized(&reading, WORD_VALUE(word), tag)
                     : read_unoptimized(&reading, WORD_VALUE(word),
                                        WORD_KIND(word) == WORD_NODE_BASELINE, tag);
    for (size_t i = 0; i < G_N_ELEMENTS(reading.sources); i++)
        g_clear_pointer(&reading.sources[i].bytecode_positions, g_array_unref);
    found = found && v8_nothing_moved(heap);
    v8_end(heap);
    return found ? sheet_draft_finish(draft) : NULL;
}

const CodeSheet *js_code_find(V8Heap *heap, uint64_t word, uint32_t tag)
{
    frame_cache_trim(heap->cache);
    FrameKey key = {heap->serial, word, tag};
    const CodeSheet *known = frame_cache_find(heap->cache, key);
    if (known)
        return known;

    /* A read can fail while the collector is at work, so it is tried again after a moment. */
    uint64_t moment = g_get_monotonic_time() / (50 * G_TIME_SPAN_MILLISECOND);
    FrameKey failure = {heap->serial, word, (moment + 1) << 32 | tag};
    if (frame_cache_find(heap->cache, failure) || !process_memory_refill(&heap->memory))
        return NULL;
    g_autoptr(GByteArray) sheet = read_sheet(heap, word, tag);
    if (sheet)
        return v8_keep(heap, key, sheet->data, sheet->len);
    frame_cache_add(heap->cache, failure, "", 0);
    return NULL;
}
