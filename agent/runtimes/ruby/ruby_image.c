#include "agent/runtimes/ruby/ruby_image.h"

#include <elf.h>

#include "agent/elf/cursor.h"

#define MAX_PROGRAM_HEADERS 32
#define MAX_FUNCTION_BYTES 1024
#define MAX_RUN_BYTES (64 << 10)

/* Version 1, a 4-byte count, and pairs of 4-byte offsets from the index's own start. */
#define USUAL_INDEX_HEAD 0x3b031b01

/* The VM's pointer to its heap is this far in, and the heap's flags are near its start. */
#define LEAST_HEAP_OFFSET 256
#define MOST_HEAP_OFFSET 4096
#define MOST_FLAGS_OFFSET 128

typedef struct {
    uint64_t address;
    size_t size;
    uint8_t bytes[MAX_FUNCTION_BYTES];
} Code;

RubyImage ruby_image_read(ProcessMemory *memory, const RuntimeProcess *process)
{
    RubyImage image = {0};
    size_t count;
    const LoadSegment *segments = binary_segments(process->binary, &count);
    /* Linkers put the headers at the ELF address 0, unless the file has a fixed place. */
    uint64_t start = process->bias;
    if (!start && count)
        start = segments->address - segments->offset;
    Elf64_Ehdr file;
    Elf64_Phdr headers[MAX_PROGRAM_HEADERS];
    if (!peek_bytes(memory, start, &file, sizeof file) || file.e_phnum > MAX_PROGRAM_HEADERS ||
        !peek_bytes(memory, start + file.e_phoff, headers, file.e_phnum * sizeof *headers))
        return image;

    uint64_t constant_end = 0, most_zeros = 0;
    for (const Elf64_Phdr *header = headers; header < headers + file.e_phnum; header++) {
        uint64_t address = process->bias + header->p_vaddr;
        if (header->p_type == PT_GNU_EH_FRAME)
            image.function_index = address;
        if (header->p_type == PT_GNU_RELRO)
            constant_end = address + header->p_memsz;
        /* patchelf and some linkers add other writable segments, which have no .bss. */
        if (header->p_type == PT_LOAD && header->p_flags & PF_W &&
            header->p_memsz - header->p_filesz > most_zeros) {
            most_zeros = header->p_memsz - header->p_filesz;
            image.data_start = address;
            image.data_end = address + header->p_filesz;
        }
    }
    if (image.data_start < constant_end && constant_end < image.data_end)
        image.data_start = constant_end;
    return image;
}

static void read_code(ProcessMemory *memory, const RuntimeProcess *process, ExportName name,
                      Code *code)
{
    Export function = binary_export(process->binary, name);
    code->address = process->bias + function.address;
    code->size = MIN(function.size, sizeof code->bytes);
    if (!peek_bytes(memory, code->address, code->bytes, code->size))
        code->size = 0;
}

static uint32_t code_uint(const Code *code, size_t at, size_t size)
{
    return span_uint((Span){code->bytes, code->size}, at, size);
}

/* Where the instruction at `at` jumps to, if it always does and that is outside the function. */
static uint64_t jump_target(const Code *code, size_t at)
{
    uint64_t target = code->address;
    if (runtime_is_arm64() && at % 4 == 0 && code_uint(code, at, 4) >> 26 == 5)
        target += at + (int32_t)(code_uint(code, at, 4) << 6) / 16;
    else if (!runtime_is_arm64() && code->bytes[at] == 0xe9)
        target += at + 5 + (int32_t)code_uint(code, at + 1, 4);
    return target - code->address < code->size ? 0 : target;
}

/* The two functions that evaluate a file both end with a jump to it. */
static uint64_t find_run(ProcessMemory *memory, const RuntimeProcess *process)
{
    Code one, other;
    read_code(memory, process, EXPORT_rb_iseq_eval, &one);
    read_code(memory, process, EXPORT_rb_iseq_eval_main, &other);
    for (size_t i = 0; i < one.size; i++) {
        uint64_t target = jump_target(&one, i);
        bool is_code = target >= process->code_start && target < process->code_end;
        for (size_t j = 0; is_code && j < other.size; j++)
            if (jump_target(&other, j) == target)
                return target;
    }
    return 0;
}

static uint64_t indexed_function(ProcessMemory *memory, uint64_t index, uint64_t number)
{
    return index + (int32_t)peek_number(memory, index + 12 + number * 8, 4);
}

/* The distance from a function's start to the next one's. */
static uint64_t function_size(ProcessMemory *memory, uint64_t index, uint64_t start)
{
    if (!index || peek_number(memory, index, 4) != USUAL_INDEX_HEAD)
        return 0;
    uint64_t low = 0, high = peek_number(memory, index + 8, 4);
    while (high > low + 1) {
        uint64_t middle = (low + high) / 2;
        *(indexed_function(memory, index, middle) <= start ? &low : &high) = middle;
    }
    uint64_t size = indexed_function(memory, index, low + 1) - start;
    return indexed_function(memory, index, low) == start && size < MAX_RUN_BYTES ? size : 0;
}

/* rb_during_gc loads the heap from the VM, then its flags, and takes bit 5 of a byte. */
static bool loads_heap_flags(const Code *code, size_t at, uint32_t *heap, uint32_t *flags)
{
    if (!runtime_is_arm64()) {
        *heap = code_uint(code, at + 3, 4);
        *flags = code_uint(code, at + 10, 1);
        return code_uint(code, at, 3) == 0x808b48 &&     /* mov HEAP(%rax), %rax */
               code_uint(code, at + 7, 3) == 0x40b60f && /* movzbl FLAGS(%rax), %eax */
               code_uint(code, at + 11, 3) == 0x05e8c0;  /* shr $5, %al */
    }
    uint32_t first = code_uint(code, at, 4), second = code_uint(code, at + 4, 4);
    uint32_t third = code_uint(code, at + 8, 4), bit = third >> 16 & 63;
    *heap = (first >> 10 & 0xfff) * 8;
    *flags = ((second >> 10 & 0xfff) << (second >> 30)) + bit / 8;
    return first >> 22 == 0x3e5 &&          /* ldr x, [x, HEAP] */
           (second >> 22 & 0xff) == 0xe5 && /* a load of any width */
           (third >> 23 & 0xff) == 0xa6 &&  /* ubfx r, r, BIT, 1 */
           (third >> 10 & 63) == bit && bit % 8 == 5;
}

/* rb_gc_count ends by loading the count from the heap. 0 if it does not. */
static uint32_t find_count_offset(const Code *code)
{
    uint32_t offset = 0;
    for (size_t at = 0; at < code->size; at += runtime_is_arm64() ? 4 : 1) {
        uint32_t word = code_uint(code, at, 4);
        if (runtime_is_arm64() && word == 0xd65f03c0) /* ret */
            break;
        if (runtime_is_arm64() && word >> 22 == 0x3e5 && word % 32 == 0) /* ldr x0, [x, COUNT] */
            offset = (word >> 10 & 0xfff) * 8;
        if (!runtime_is_arm64() && (word & 0xffffff) == 0x808b48) /* mov COUNT(%rax), %rax */
            offset = code_uint(code, at + 3, 4);
    }
    return offset < MOST_HEAP_OFFSET ? offset : 0;
}

void ruby_image_study_code(const RubyImage *image, ProcessMemory *memory,
                           const RuntimeProcess *process, struct ruby_process *settings)
{
    Export run = binary_export(process->binary, EXPORT_rb_vm_exec);
    settings->run_start = run.address ? process->bias + run.address : find_run(memory, process);
    settings->run_size =
        run.address ? run.size : function_size(memory, image->function_index, settings->run_start);

    Code code;
    read_code(memory, process, EXPORT_rb_during_gc, &code);
    for (size_t at = 0; at < code.size; at++) {
        uint32_t heap, flags;
        if (loads_heap_flags(&code, at, &heap, &flags) && heap >= LEAST_HEAP_OFFSET &&
            heap < MOST_HEAP_OFFSET && flags < MOST_FLAGS_OFFSET) {
            settings->heap = heap;
            settings->heap_flags = flags;
        }
    }
    read_code(memory, process, EXPORT_rb_gc_count, &code);
    uint32_t count = find_count_offset(&code);
    settings->heap_count = count != settings->heap ? count : 0;
}
