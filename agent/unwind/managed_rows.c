#include "agent/unwind/managed_rows.h"

#include "agent/managed/ready_to_run.h"
#include "bpf/dotnet_frames.h"

#define CHAINED_INFO 0x20 /* on x86-64: it continues another function's */

typedef struct {
    RowWriter *writer;
    uint64_t start;
    Span code;
    struct dotnet_frame frame;
} Function;

DOTNET_INLINE void dotnet_run(struct dotnet_frame *frame)
{
    while (dotnet_step(frame, frame->task == FIND_EPILOGUE_ARM64 || frame->task == UNDO_ARM64))
        continue;
}

static struct unwind_rule write_row(Function *function, uint32_t offset, bool is_arm64)
{
    dotnet_undo(&function->frame, offset, is_arm64);
    struct unwind_rule rule = dotnet_rule(&function->frame, is_arm64);
    row_writer_add(function->writer, function->start + offset, rule);
    return rule;
}

/* From `offset` through the instructions that `count` codes stand for, and two more: an epilogue's
 * return, and the body after it. Returns where it has got to. */
static uint32_t write_arm64_run(Function *function, uint32_t offset, uint32_t count, uint32_t done)
{
    uint32_t end = MIN(offset + 4 * (count + 2), function->code.size);
    for (offset = MAX(offset, done); offset < end; offset += 4)
        write_row(function, offset, true);
    return MAX(end, done);
}

static uint32_t count_arm64_codes(struct dotnet_frame *frame, uint32_t first, uint32_t end)
{
    dotnet_begin(frame, UNDO_ARM64, first, end, UINT32_MAX);
    return frame->count;
}

static void write_arm64(Function *function)
{
    struct dotnet_frame *frame = &function->frame;
    struct dotnet_arm64_parts parts = dotnet_arm64_parts(dotnet_info_header(frame));
    uint32_t done =
        write_arm64_run(function, 0, count_arm64_codes(frame, parts.codes, parts.end), 0);
    if (parts.one_epilogue) {
        uint32_t count = count_arm64_codes(frame, parts.codes + parts.its_codes, parts.end);
        write_arm64_run(function, parts.length - MIN(4 * count + 4, parts.length), count, done);
    }
    for (uint32_t at = parts.scopes; at < parts.codes; at += 4) {
        uint32_t scope = dotnet_bytes_at(frame, at);
        uint32_t count =
            count_arm64_codes(frame, parts.codes + ARM64_SCOPE_CODES(scope), parts.end);
        done = write_arm64_run(function, ARM64_SCOPE_START(scope), count, done);
    }
}

/* Writes the rows from `offset` to the function's exit, if that is all pops. Returns where the exit
 * is, or 0. */
static uint32_t write_x86_64_epilogue(const Function *function, uint32_t offset)
{
    for (struct dotnet_frame frame;;) {
        Span code = span_slice(function->code, offset, DOTNET_EPILOGUE_BYTES);
        if (!code.size)
            return 0;
        memset(frame.bytes, 0, DOTNET_EPILOGUE_BYTES + 8);
        memcpy(frame.bytes, code.data, code.size);
        if (!dotnet_undo_epilogue_x86_64(&frame, offset, function->code.size))
            return 0;
        row_writer_add(function->writer, function->start + offset, dotnet_rule(&frame, false));
        if (!frame.at)
            return offset;
        offset += code.data[0] == 0x41 ? 2 : 1;
    }
}

/* Nothing lists the epilogues, but each has the same bytes: the pops that undo the prologue's
 * pushes, or where there are none, the addition that undoes its subtraction. A match inside other
 * instructions is harmless, since no thread is ever there. */
static void write_x86_64(Function *function)
{
    struct dotnet_frame *frame = &function->frame;
    uint32_t size = dotnet_info_size(dotnet_info_header(frame), false), length = 0, prologue = 0;
    uint8_t pattern[DOTNET_INFO_BYTES], ends[DOTNET_INFO_BYTES / 2], count = 0;
    for (frame->at = 4, frame->offset = 0; frame->at < size;) {
        uint32_t code = dotnet_bytes_at(frame, frame->at), reg = code >> 12 & 15;
        if (!dotnet_undo_x86_64(frame))
            break;
        ends[count++] = code;
        prologue = MAX(prologue, code & 0xff);
        if (!(code & 0xf00) && reg >= 8)
            pattern[length++] = 0x41;
        if (!(code & 0xf00))
            pattern[length++] = 0x58 | (reg & 7);
    }
    struct unwind_rule body = write_row(function, 0, false);
    while (count)
        body = write_row(function, ends[--count], false);

    uint32_t skipped = 0, height = (uint32_t)body.cfa_offset - 8;
    if (!length && height) {
        memcpy(pattern, (uint8_t[]){0x48, height < 0x80 ? 0x83 : 0x81, 0xc4}, 3);
        memcpy(pattern + 3, &height, sizeof height);
        skipped = length = height < 0x80 ? 4 : 7;
    }
    for (Span rest = span_from(function->code, prologue); length && rest.size;) {
        const uint8_t *found = memmem(rest.data, rest.size, pattern, length);
        if (!found)
            break;
        uint32_t offset = found - function->code.data;
        uint32_t exit = write_x86_64_epilogue(function, offset + skipped);
        if (exit)
            row_writer_add(function->writer, function->start + exit + 1, body);
        rest = span_from(function->code, MAX(offset, exit) + 1);
    }
}

static void write_function(RowWriter *writer, const ManagedFile *file, const Assembly *assembly,
                           NativeFunction native)
{
    Function function = {writer, 0,
                         span_slice(assembly_at(assembly, native.rva), 0, native.length)};
    if (!function.code.size)
        return;
    function.start = MANAGED_ADDRESS_BIAS + managed_file_offset(file, function.code);
    if (function.start < writer->end ||
        !row_writer_begin(writer, function.start, function.start + function.code.size))
        return;
    uint64_t header = span_uint(native.unwind_info, 0, 8);
    uint32_t size = dotnet_info_size(header, assembly->is_arm64);
    if (!header || size > MIN(native.unwind_info.size, DOTNET_INFO_BYTES) ||
        (!assembly->is_arm64 && header & CHAINED_INFO)) {
        row_writer_add(writer, function.start, (struct unwind_rule){.kind = UNWIND_NO_INFO});
        return;
    }
    memcpy(function.frame.bytes, native.unwind_info.data, size);
    (assembly->is_arm64 ? write_arm64 : write_x86_64)(&function);
}

void managed_rows_write(RowWriter *writer, const ManagedFile *file)
{
    for (guint i = 0; i < file->assemblies->len; i++) {
        const Assembly *assembly = &g_array_index(file->assemblies, Assembly, i);
        Span functions = ready_to_run_functions(assembly);
        uint32_t count = ready_to_run_function_count(assembly, functions);
        for (uint32_t index = 0; index < count && !writer->overflowed; index++)
            write_function(writer, file, assembly,
                           ready_to_run_function(assembly, functions, index));
    }
}
