#include "agent/runtimes/hotspot/vm_structs.h"

#include <string.h>

#include "agent/runtimes/hotspot/continuations.h"
#include "agent/runtimes/hotspot/versions.h"

#define MAX_CODELETS 512
#define ARCHIVE_CLASS_REGIONS 4 /* those after them hold objects of the heap */

static struct hotspot_part part(VmTables *tables, unsigned version, TraitName name)
{
    Trait trait = java_trait(tables, version, name);
    return (struct hotspot_part){trait.facts[0], trait.facts[1], trait.facts[2]};
}

static struct hotspot_layout unwinding_layout(VmTables *tables, unsigned version)
{
    Trait source_file = java_trait(tables, version, TRAIT_SOURCE_FILE);
    return (struct hotspot_layout){
        .heap_block_size = vm_fact(tables, "HeapBlock"),
        .blob_name = vm_fact(tables, "CodeBlob::_name"),
        .blob_header_size = vm_fact(tables, "CodeBlob::_header_size"),
        .blob_frame_size = vm_fact(tables, "CodeBlob::_frame_size"),
        .blob_oop_maps = vm_fact(tables, "CodeBlob::_oop_maps"),
        .nmethod_size = vm_fact(tables, "nmethod"),
        .nmethod_id = vm_fact(tables, "nmethod::_compile_id"),
        .nmethod_method = java_trait(tables, version, TRAIT_NMETHOD_METHOD).facts[0],
        .nmethod_original_pc = vm_fact(tables, "nmethod::_orig_pc_offset"),
        .code = part(tables, version, TRAIT_CODE),
        .verified_entry = part(tables, version, TRAIT_VERIFIED_ENTRY),
        .deopt_handler = part(tables, version, TRAIT_DEOPT_HANDLER),
        .deopt_mh_handler = part(tables, version, TRAIT_DEOPT_MH_HANDLER),
        .scopes = part(tables, version, TRAIT_SCOPES),
        .method_const = vm_fact(tables, "Method::_constMethod"),
        .const_size = vm_fact(tables, "ConstMethod"),
        .const_pool = vm_fact(tables, "ConstMethod::_constants"),
        .const_code_size = vm_fact(tables, "ConstMethod::_code_size"),
        .const_words = vm_fact(tables, "ConstMethod::_constMethod_size"),
        .const_name = vm_fact(tables, "ConstMethod::_name_index"),
        .pool_size = vm_fact(tables, "ConstantPool"),
        .pool_class = vm_fact(tables, "ConstantPool::_pool_holder"),
        .pool_length = vm_fact(tables, "ConstantPool::_length"),
        .pool_source_file = source_file.facts[0],
        .class_source_file = source_file.facts[1],
        .class_name = vm_fact(tables, "Klass::_name"),
        .symbol_length = vm_fact(tables, "Symbol::_length"),
        .symbol_body = vm_fact(tables, "Symbol::_body"),
        .bytecode_slot = java_trait(tables, version, TRAIT_BYTECODE_SLOT).number,
        .caller_sp_register = java_trait(tables, version, TRAIT_CALLER_SP_REGISTER).number,
    };
}

static NamingLayout naming_layout(VmTables *tables, unsigned version)
{
    return (NamingLayout){
        .metadata = part(tables, version, TRAIT_METADATA),
        .places = part(tables, version, TRAIT_PLACES),
        .places_end = part(tables, version, TRAIT_PLACES_END),
        .place_size = vm_fact(tables, "PcDesc"),
        .place_pc = vm_fact(tables, "PcDesc::_pc_offset"),
        .place_scope = vm_fact(tables, "PcDesc::_scope_decode_offset"),
        .const_flags = java_trait(tables, version, TRAIT_CONST_FLAGS).facts[0],
        .zero_excluded = java_trait(tables, version, TRAIT_ZERO_EXCLUDED).number,
    };
}

static struct hotspot_heap read_heap(VmTables *tables, uint64_t heap)
{
    uint64_t code = heap + vm_fact(tables, "CodeHeap::_memory");
    uint64_t map = heap + vm_fact(tables, "CodeHeap::_segmap");
    uint64_t start = vm_pointer(tables, code, "VirtualSpace::_low_boundary");
    return (struct hotspot_heap){
        .start = start,
        .size = vm_pointer(tables, code, "VirtualSpace::_high_boundary") - start,
        .segment_map = vm_pointer(tables, map, "VirtualSpace::_low_boundary"),
        .segment_bits = vm_int(tables, heap, "CodeHeap::_log2_segment_size"),
    };
}

/* The heaps are parts of one reservation. */
static void locate_heaps(VmTables *tables, Trait trait, struct hotspot_process *jvm)
{
    uint64_t heaps = trait.facts[0], count = 1, end = 0;
    if (!heaps) {
        uint64_t list = peek_pointer(tables->memory, trait.facts[1]);
        heaps = vm_pointer(tables, list, "GrowableArray<int>::_data");
        count = peek_number(tables->memory, list + trait.facts[2], sizeof(uint32_t));
    }
    jvm->code_start = UINT64_MAX;
    for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++) {
        jvm->heaps[i] = read_heap(tables, peek_pointer(tables->memory, heaps + i * sizeof heaps));
        jvm->code_start = MIN(jvm->code_start, jvm->heaps[i].start);
        end = MAX(end, jvm->heaps[i].start + jvm->heaps[i].size);
    }
    jvm->code_size = end - jvm->code_start;
}

/* It is a row of codelets, which say what they are for. */
static void locate_interpreter(VmTables *tables, struct hotspot_process *jvm)
{
    uint64_t queue = vm_pointer(tables, 0, "AbstractInterpreter::_code");
    jvm->interpreter_start = vm_pointer(tables, queue, "StubQueue::_stub_buffer");
    jvm->interpreter_size = vm_int(tables, queue, "StubQueue::_queue_end");
    uint64_t codelet = jvm->interpreter_start, end = codelet + jvm->interpreter_size;
    for (int i = 0; codelet < end && i < MAX_CODELETS; i++) {
        uint64_t next = codelet + vm_int(tables, codelet, "InterpreterCodelet::_size");
        g_autofree char *purpose = peek_string(
            tables->memory, vm_pointer(tables, codelet, "InterpreterCodelet::_description"));
        if (strstr(purpose, "method entry point")) {
            jvm->entries_start = jvm->entries_start ? jvm->entries_start : codelet;
            jvm->entries_size = next - jvm->entries_start;
        }
        codelet = next;
    }
}

static void locate_archive(VmTables *tables, Trait trait, struct hotspot_process *jvm)
{
    ProcessMemory *memory = tables->memory;
    uint64_t second = trait.facts[1] ? peek_pointer(memory, trait.facts[1]) : 0;
    if (trait.facts[0]) {
        jvm->archive_start = peek_pointer(memory, trait.facts[0]);
        jvm->archive_size = second - jvm->archive_start;
    } else if (second) {
        uint64_t first = vm_pointer(tables, second, "FileMapInfo::_header") +
                         vm_fact(tables, "FileMapHeader::_space[0]");
        uint64_t last = first + (ARCHIVE_CLASS_REGIONS - 1) * vm_fact(tables, "CDSFileMapRegion");
        jvm->archive_start = peek_pointer(memory, first + trait.facts[2]);
        jvm->archive_size = peek_pointer(memory, last + trait.facts[2]) +
                            vm_pointer(tables, last, "CDSFileMapRegion::_used") -
                            jvm->archive_start;
    }
}

JvmState vm_structs_describe(ProcessMemory *memory, const Binary *library, uint64_t bias,
                             JvmDescription *jvm)
{
    g_auto(VmTables) tables = vm_tables_read(memory, library, bias);
    unsigned version = java_version(&tables);
    *jvm = (JvmDescription){version};
    if (!version)
        return JVM_STARTING;

    g_autofree char *release =
        peek_string(memory, vm_pointer(&tables, 0, "Abstract_VM_Version::_s_vm_release"));
    g_strlcpy(jvm->release, g_strcanon(release, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".+-", '?'),
              sizeof jvm->release);
    if (version < OLDEST_JAVA || version > NEWEST_JAVA)
        return JVM_UNSUPPORTED;
    /* It starts its second thread once all that is read here has been set. */
    if (vm_int(&tables, 0, "Threads::_number_of_threads") < 2 && !tables.incomplete)
        return JVM_STARTING;

    struct hotspot_process *kernel = &jvm->kernel;
    kernel->layout = unwinding_layout(&tables, version);
    jvm->naming = naming_layout(&tables, version);
    kernel->call_stub_return = vm_pointer(&tables, 0, "StubRoutines::_call_stub_return_address");
    locate_heaps(&tables, java_trait(&tables, version, TRAIT_CODE_HEAPS), kernel);
    locate_interpreter(&tables, kernel);
    locate_archive(&tables, java_trait(&tables, version, TRAIT_ARCHIVE), kernel);
    kernel->continuations = continuations_describe(tables, version, kernel->heaps);

    const struct hotspot_layout *layout = &kernel->layout;
    bool usable = !tables.incomplete && jvm->naming.place_size && kernel->call_stub_return &&
                  MAX(layout->nmethod_size, MAX(layout->const_size, layout->pool_size)) <
                      HOTSPOT_HEADER_BYTES;
    return usable ? JVM_READY : JVM_UNSUPPORTED;
}
