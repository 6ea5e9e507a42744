#include "agent/runtimes/hotspot/vm_structs.h"

#define MAX_TABLE_ENTRIES 4096

typedef struct {
    ProcessMemory *memory;
    const Binary *library;
    uint64_t bias;
    /* A field's offset or a static field's address by "Type::field", and a size by "Type". */
    GHashTable *facts;
    bool incomplete; /* a fact that was asked for is missing */
} Tables;

static uint64_t exported(const Tables *tables, ExportName name)
{
    return peek_pointer(tables->memory,
                        tables->bias + binary_export(tables->library, name).address);
}

static void read_fields(Tables *tables)
{
    ProcessMemory *memory = tables->memory;
    uint64_t entry = exported(tables, EXPORT_gHotSpotVMStructs);
    uint64_t stride = exported(tables, EXPORT_gHotSpotVMStructEntryArrayStride);
    uint64_t type_at = exported(tables, EXPORT_gHotSpotVMStructEntryTypeNameOffset);
    uint64_t field_at = exported(tables, EXPORT_gHotSpotVMStructEntryFieldNameOffset);
    uint64_t offset_at = exported(tables, EXPORT_gHotSpotVMStructEntryOffsetOffset);
    uint64_t address_at = exported(tables, EXPORT_gHotSpotVMStructEntryAddressOffset);
    for (int i = 0; stride && i < MAX_TABLE_ENTRIES; i++, entry += stride) {
        g_autofree char *type = peek_string(memory, peek_pointer(memory, entry + type_at));
        if (!*type)
            break;
        g_autofree char *field = peek_string(memory, peek_pointer(memory, entry + field_at));
        uint64_t address = peek_pointer(memory, entry + address_at);
        uint64_t value = address ? address : peek_pointer(memory, entry + offset_at);
        g_hash_table_insert(tables->facts, g_strconcat(type, "::", field, NULL), (void *)value);
    }
}

static void read_sizes(Tables *tables)
{
    ProcessMemory *memory = tables->memory;
    uint64_t entry = exported(tables, EXPORT_gHotSpotVMTypes);
    uint64_t stride = exported(tables, EXPORT_gHotSpotVMTypeEntryArrayStride);
    uint64_t type_at = exported(tables, EXPORT_gHotSpotVMTypeEntryTypeNameOffset);
    uint64_t size_at = exported(tables, EXPORT_gHotSpotVMTypeEntrySizeOffset);
    for (int i = 0; stride && i < MAX_TABLE_ENTRIES; i++, entry += stride) {
        g_autofree char *type = peek_string(memory, peek_pointer(memory, entry + type_at));
        if (!*type)
            break;
        g_hash_table_insert(tables->facts, g_steal_pointer(&type),
                            (void *)peek_pointer(memory, entry + size_at));
    }
}

static uint64_t fact(Tables *tables, const char *name)
{
    void *value = NULL;
    tables->incomplete |= !g_hash_table_lookup_extended(tables->facts, name, NULL, &value);
    return (uint64_t)value;
}

/* `object` is 0 for a static field. */
static uint64_t pointer_field(Tables *tables, uint64_t object, const char *name)
{
    return peek_pointer(tables->memory, object + fact(tables, name));
}

static uint32_t int_field(Tables *tables, uint64_t object, const char *name)
{
    return peek_number(tables->memory, object + fact(tables, name), sizeof(uint32_t));
}

static struct hotspot_layout unwinding_layout(Tables *tables)
{
    return (struct hotspot_layout){
        .heap_block_size = fact(tables, "HeapBlock"),
        .blob_name = fact(tables, "CodeBlob::_name"),
        .blob_header_size = fact(tables, "CodeBlob::_header_size"),
        .blob_frame_size = fact(tables, "CodeBlob::_frame_size"),
        .blob_code_begin = fact(tables, "CodeBlob::_code_begin"),
        .blob_oop_maps = fact(tables, "CodeBlob::_oop_maps"),
        .nmethod_size = fact(tables, "nmethod"),
        .nmethod_id = fact(tables, "nmethod::_compile_id"),
        .nmethod_method = fact(tables, "CompiledMethod::_method"),
        .nmethod_verified_entry = fact(tables, "nmethod::_verified_entry_point"),
        .nmethod_deopt_handler = fact(tables, "CompiledMethod::_deopt_handler_begin"),
        .nmethod_deopt_mh_handler = fact(tables, "CompiledMethod::_deopt_mh_handler_begin"),
        .nmethod_original_pc = fact(tables, "nmethod::_orig_pc_offset"),
        .method_const = fact(tables, "Method::_constMethod"),
        .const_size = fact(tables, "ConstMethod"),
        .const_pool = fact(tables, "ConstMethod::_constants"),
        .const_code_size = fact(tables, "ConstMethod::_code_size"),
        .const_words = fact(tables, "ConstMethod::_constMethod_size"),
        .const_name = fact(tables, "ConstMethod::_name_index"),
        .pool_size = fact(tables, "ConstantPool"),
        .pool_class = fact(tables, "ConstantPool::_pool_holder"),
        .pool_length = fact(tables, "ConstantPool::_length"),
        .pool_source_file = fact(tables, "ConstantPool::_source_file_name_index"),
        .class_name = fact(tables, "Klass::_name"),
        .symbol_length = fact(tables, "Symbol::_length"),
        .symbol_body = fact(tables, "Symbol::_body"),
    };
}

static NamingLayout naming_layout(Tables *tables, unsigned version)
{
    return (NamingLayout){
        .nmethod_metadata = fact(tables, "nmethod::_metadata_offset"),
        .nmethod_scopes = fact(tables, "CompiledMethod::_scopes_data_begin"),
        .nmethod_places = fact(tables, "nmethod::_scopes_pcs_offset"),
        .nmethod_places_end = fact(tables, "nmethod::_dependencies_offset"),
        .place_size = fact(tables, "PcDesc"),
        .place_pc = fact(tables, "PcDesc::_pc_offset"),
        .place_scope = fact(tables, "PcDesc::_scope_decode_offset"),
        .const_flags =
            fact(tables, version == 17 ? "ConstMethod::_flags" : "ConstMethod::_flags._flags"),
    };
}

static struct hotspot_heap read_heap(Tables *tables, uint64_t heap)
{
    uint64_t code = heap + fact(tables, "CodeHeap::_memory");
    uint64_t map = heap + fact(tables, "CodeHeap::_segmap");
    uint64_t start = pointer_field(tables, code, "VirtualSpace::_low_boundary");
    return (struct hotspot_heap){
        .start = start,
        .size = pointer_field(tables, code, "VirtualSpace::_high_boundary") - start,
        .segment_map = pointer_field(tables, map, "VirtualSpace::_low_boundary"),
        .segment_bits = int_field(tables, heap, "CodeHeap::_log2_segment_size"),
    };
}

/* False until the JVM has generated its interpreter, which comes after all else here. */
static bool locate_code(Tables *tables, struct hotspot_process *jvm)
{
    uint64_t queue = pointer_field(tables, 0, "AbstractInterpreter::_code");
    jvm->interpreter_start = pointer_field(tables, queue, "StubQueue::_stub_buffer");
    jvm->interpreter_size = int_field(tables, queue, "StubQueue::_buffer_limit");
    /* It ends by giving back the room that it did not use. */
    bool finished = jvm->interpreter_size == int_field(tables, queue, "StubQueue::_queue_end");

    jvm->call_stub_return = pointer_field(tables, 0, "StubRoutines::_call_stub_return_address");
    jvm->archive_start = pointer_field(tables, 0, "MetaspaceObj::_shared_metaspace_base");
    jvm->archive_size =
        pointer_field(tables, 0, "MetaspaceObj::_shared_metaspace_top") - jvm->archive_start;
    jvm->code_start = pointer_field(tables, 0, "CodeCache::_low_bound");
    jvm->code_size = pointer_field(tables, 0, "CodeCache::_high_bound") - jvm->code_start;
    uint64_t list = pointer_field(tables, 0, "CodeCache::_heaps");
    uint64_t heaps = pointer_field(tables, list, "GrowableArray<int>::_data");
    uint32_t count = int_field(tables, list, "GrowableArrayBase::_len");
    for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++)
        jvm->heaps[i] = read_heap(tables, peek_pointer(tables->memory, heaps + i * sizeof heaps));
    return finished && jvm->interpreter_size && jvm->call_stub_return;
}

JvmState vm_structs_describe(ProcessMemory *memory, const Binary *library, uint64_t bias,
                             JvmDescription *jvm)
{
    g_autoptr(GHashTable) facts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Tables tables = {memory, library, bias, facts};
    read_fields(&tables);
    read_sizes(&tables);
    *jvm = (JvmDescription){int_field(&tables, 0, "Abstract_VM_Version::_vm_major_version")};
    if (!jvm->version)
        return JVM_STARTING;

    g_autofree char *release =
        peek_string(memory, pointer_field(&tables, 0, "Abstract_VM_Version::_s_vm_release"));
    g_strlcpy(jvm->release, g_strcanon(release, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-", '?'),
              sizeof jvm->release);
    if (jvm->version != 17 && jvm->version != 21)
        return JVM_UNSUPPORTED;

    jvm->kernel.layout = unwinding_layout(&tables);
    jvm->naming = naming_layout(&tables, jvm->version);
    bool ready = locate_code(&tables, &jvm->kernel);
    const struct hotspot_layout *layout = &jvm->kernel.layout;
    if (tables.incomplete || !jvm->naming.place_size ||
        MAX(layout->nmethod_size, MAX(layout->const_size, layout->pool_size)) >=
            HOTSPOT_HEADER_BYTES)
        return JVM_UNSUPPORTED;
    return ready ? JVM_READY : JVM_STARTING;
}
