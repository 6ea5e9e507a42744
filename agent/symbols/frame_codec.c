#include "agent/symbols/frame_codec.h"

#include "lib/base/demangle.h"

#define MANAGED_MARK 0x80000000U /* in the count of frames */

static void write_number(GByteArray *out, uint32_t number)
{
    g_byte_array_append(out, (const uint8_t *)&number, sizeof number);
}

static void write_text(GByteArray *out, const char *text)
{
    uint32_t length = text ? strnlen(text, MAX_NAME_BYTES) : 0;
    write_number(out, length);
    if (length)
        g_byte_array_append(out, (const uint8_t *)text, length);
}

void frame_codec_write(GByteArray *out, const SourceChain *chain)
{
    write_number(out, chain->reach.below);
    write_number(out, chain->reach.above);
    write_number(out, chain->count | (chain->is_managed ? MANAGED_MARK : 0));
    for (unsigned i = 0; i < chain->count; i++) {
        const SourceFrame *frame = &chain->frames[i];
        g_autofree char *name = chain->mangled ? demangle_symbol(frame->name) : NULL;
        write_text(out, name ? name : frame->name);
        write_text(out, name && !g_str_equal(name, frame->name) ? frame->name : NULL);
        write_text(out, frame->file);
        write_number(out, frame->start_line);
        write_number(out, frame->line);
    }
}

static StringId read_text(Cursor *cursor, StackTable *table)
{
    Span text = cursor_take(cursor, cursor_uint(cursor, 4));
    size_t length = MIN(text.size, MAX_NAME_BYTES);
    return length ? stack_table_add_bytes(table, (const char *)text.data, length) : 0;
}

StackId frame_codec_read(Cursor *cursor, StackTable *table, Frame unnamed, Reach *reach)
{
    reach->below = cursor_uint(cursor, 4);
    reach->above = cursor_uint(cursor, 4);
    uint64_t count = cursor_uint(cursor, 4);
    FrameKind kind = count & MANAGED_MARK ? FRAME_DOTNET : unnamed.kind;
    count &= ~MANAGED_MARK;
    cursor->failed |= count > MAX_INLINE_DEPTH;

    StackId stack = STACK_ROOT;
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        Function function;
        function.name = read_text(cursor, table);
        function.system_name = read_text(cursor, table);
        function.file = read_text(cursor, table);
        function.start_line = cursor_uint(cursor, 4);
        Frame frame = {
            .function = stack_table_add_function(table, function),
            .line = cursor_uint(cursor, 4),
            .kind = i ? FRAME_INLINED : kind,
            .binary = unnamed.binary,
            .build_id = unnamed.build_id,
        };
        stack = stack_table_push(table, stack, stack_table_add_frame(table, frame));
    }
    if (stack != STACK_ROOT && !cursor->failed)
        return stack;
    return stack_table_push(table, STACK_ROOT, stack_table_add_frame(table, unnamed));
}
