#include "lib/formats/printed_frame.h"

#define KERNEL_ADDRESSES UINT64_C(0xffff000000000000)

/* A path and a symbol may both hold brackets: "f(int) (/tmp/a (deleted))". */
static Span take_binary(Span *text)
{
    size_t depth = 0;
    for (const char *at = span_ends(*text, ")") ? text->end : text->start; at > text->start;) {
        at--;
        depth += (*at == ')') - (*at == '(');
        if (depth)
            continue;
        if (at > text->start && at[-1] != ' ')
            break;
        Span binary = {at + 1, text->end - 1};
        *text = span_trim((Span){text->start, at});
        return binary;
    }
    return span_of_string("");
}

bool printed_frame_parse(Span text, PrintedFrame *frame)
{
    *frame = (PrintedFrame){0};
    if (!span_to_address(span_take_word(&text), &frame->address))
        return false;
    Span binary = take_binary(&text);
    frame->symbol = text;
    if (!span_length(binary) && (span_find(text, " (/") || span_find(text, " ([")))
        return false; /* cut off or damaged */
    if (span_is(binary, "inlined"))
        frame->kind = FRAME_INLINED;
    else if (frame->address >= KERNEL_ADDRESSES || span_starts(binary, "[kernel") ||
             span_find(binary, "vmlinux") || span_ends(binary, ".ko"))
        frame->kind = FRAME_KERNEL;
    else if ((span_find(binary, "/perf-") && span_ends(binary, ".map")) ||
             span_find(binary, "/jitted-"))
        frame->kind = FRAME_JIT;

    /* The files of JIT symbols are named after the process, which would keep equal code apart. */
    if (frame->kind != FRAME_INLINED && frame->kind != FRAME_JIT && !span_is(binary, "[unknown]"))
        frame->binary = binary;
    return true;
}

static Span without_offset(Span symbol)
{
    const char *plus = span_find_last(symbol, '+');
    if (!plus || plus == symbol.start)
        return symbol;
    /* bpftrace may add the source: "main+31@main.c:7". */
    Span rest = {plus + 1, symbol.end}, offset = span_take_until(&rest, '@');
    uint64_t value;
    bool is_offset = span_starts(offset, "0x") ? span_to_address(offset, &value)
                                               : span_only(offset, G_CSET_DIGITS);
    return is_offset ? (Span){symbol.start, plus} : symbol;
}

static StringId add_span(StackTable *table, Span text)
{
    return span_length(text) ? stack_table_add_bytes(table, text.start, span_length(text)) : 0;
}

FrameId printed_frame_add(const PrintedFrame *printed, FileBuilder *builder, StackTable *table)
{
    Frame frame = {.kind = printed->kind, .binary = add_span(table, printed->binary)};
    Span name = without_offset(printed->symbol);
    uint64_t address = printed->address;
    if (!span_length(name) || span_is(name, "[unknown]") ||
        (span_starts(name, "0x") && span_to_address(name, &address))) {
        frame.offset = address;
    } else {
        Function function = {add_span(table, name), .file = add_span(table, printed->file)};
        frame.function = file_builder_function(builder, function);
        frame.line = printed->line;
    }
    return stack_table_add_frame(table, frame);
}
