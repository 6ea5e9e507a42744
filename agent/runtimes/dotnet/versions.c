/* .NET 9 began to describe its structures, in JSON, and 10 describes nearly all that is needed. */
#include "agent/runtimes/dotnet/versions.h"

#include "lib/base/json.h"

#define MAX_DESCRIPTOR_BYTES (256 << 10)

/* A LoaderAllocator's number comes this far after its count of references. */
#define NUMBER_AFTER_REFERENCES 16

/* For what a version does not describe, on x86-64. */
static const ClrLayout LAYOUTS[NEWEST_DOTNET + 1] = {
    [8] = {{.dynamic_name = 24, .module_allocator = 248},
           .module_image = 264,
           .image_is_name = true,
           .allocator_references = 2120,
           .patchpoint_local_count = 8,
           .has_module_override = true},
    [9] = {.allocator_references = 2440, .patchpoint_local_count = 8},
    [10] = {.patchpoint_local_count = 16, .packs_bounds = true},
};

static const struct {
    const char *field;
    uint32_t offset;
} FIXED[] = {
    {"RangeSectionFragment.Next", CLR_FRAGMENT_NEXT},
    {"RangeSectionFragment.RangeBegin", CLR_FRAGMENT_START},
    {"RangeSectionFragment.RangeEndOpen", CLR_FRAGMENT_END},
    {"RangeSectionFragment.RangeSection", CLR_FRAGMENT_SECTION},
    {"RangeSection.Flags", CLR_SECTION_FLAGS},
    {"RangeSection.HeapList", CLR_SECTION_HEAP},
    {"CodeHeapListNode.MapBase", CLR_HEAP_MAP_BASE},
    {"CodeHeapListNode.HeaderMap", CLR_HEAP_MAP},
    {"RealCodeHeader.MethodDesc", CLR_HEADER_METHOD},
    {"RealCodeHeader.NumUnwindInfos", CLR_HEADER_FUNCTION_COUNT},
    {"RealCodeHeader.UnwindInfos", CLR_HEADER_FUNCTIONS},
    {"MethodDesc.ChunkIndex", CLR_METHOD_CHUNK_INDEX},
    {"MethodDesc.Flags", CLR_METHOD_FLAGS},
    {"MethodDescChunk.FlagsAndTokenRange", CLR_CHUNK_TOKEN_RANGE},
    {"MethodDescChunk.!", CLR_CHUNK_SIZE},
    {"MethodTable.Module", CLR_TYPE_MODULE},
};

static json_t *read_descriptor(ProcessMemory *memory, const RuntimeProcess *process)
{
    uint64_t address =
        binary_export(process->binary, EXPORT_DotNetRuntimeContractDescriptor).address;
    if (!address)
        return NULL;
    size_t size = MIN(peek_number(memory, process->bias + address + 12, 4), MAX_DESCRIPTOR_BYTES);
    g_autofree char *text = g_malloc0(size + 1);
    peek_bytes(memory, peek_pointer(memory, process->bias + address + 16), text, size);
    return json_loads(text, 0, NULL);
}

/* A field is its offset, or that and its type. */
static uint32_t offset_of(const json_t *types, const char *field, uint32_t otherwise)
{
    const json_t *value = json_at(types, field);
    value = json_is_array(value) ? json_array_get(value, 0) : value;
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

ClrState clr_layout_read(ProcessMemory *memory, const RuntimeProcess *process, unsigned version,
                         ClrLayout *layout)
{
    uint64_t globals = binary_export(process->binary, EXPORT_g_dacTable).address;
    if (version < (runtime_is_arm64() ? OLDEST_DOTNET_ON_ARM64 : OLDEST_DOTNET) ||
        version > NEWEST_DOTNET || !globals)
        return CLR_UNSUPPORTED;
    *layout = LAYOUTS[version];
    struct dotnet_process *kernel = &layout->kernel;
    kernel->code_ranges = peek_pointer(memory, process->bias + globals); /* the first of them */
    if (!kernel->code_ranges)
        return CLR_STARTING;

    g_autoptr(json_t) descriptor = read_descriptor(memory, process);
    const json_t *types = json_at(descriptor, "types");
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++)
        if (offset_of(types, FIXED[i].field, FIXED[i].offset) != FIXED[i].offset)
            return CLR_UNSUPPORTED;
    kernel->dynamic_name = offset_of(types, "DynamicMethodDesc.MethodName", kernel->dynamic_name);
    kernel->module_allocator = offset_of(types, "Module.LoaderAllocator", kernel->module_allocator);
    layout->module_image = offset_of(types, "Module.Base", layout->module_image);
    layout->allocator_references =
        offset_of(types, "LoaderAllocator.ReferenceCount", layout->allocator_references);
    kernel->allocator_number = layout->allocator_references + NUMBER_AFTER_REFERENCES;
    return kernel->dynamic_name && kernel->module_allocator && layout->module_image &&
                   layout->allocator_references
               ? CLR_READY
               : CLR_UNSUPPORTED;
}
