#include "agent/runtimes/hotspot/versions.h"

#include "agent/runtimes/common/architecture.h"

/* Until Java 8, HotSpot had numbers of its own. */
#define OLD_NUMBERING_LEAD 17

typedef struct {
    TraitName trait;
    unsigned since;
    const char *facts[3];
    uint32_t x86_64, arm64;
} Row;

/* A JVM takes a trait's last row whose version it has reached, and whose facts it has. */
static const Row ROWS[] = {
    {TRAIT_CODE, 8, {NULL, "CodeBlob::_code_offset"}},
    {TRAIT_CODE, 9, {"CodeBlob::_code_begin"}},
    {TRAIT_CODE, 23, {NULL, "CodeBlob::_code_offset"}},

    {TRAIT_VERIFIED_ENTRY, 8, {"nmethod::_verified_entry_point"}},
    {TRAIT_VERIFIED_ENTRY, 23, {NULL, "CodeBlob::_code_offset", "nmethod::_verified_entry_offset"}},

    {TRAIT_DEOPT_HANDLER, 8, {NULL, "nmethod::_deoptimize_offset"}},
    {TRAIT_DEOPT_HANDLER, 9, {"CompiledMethod::_deopt_handler_begin"}},
    {TRAIT_DEOPT_HANDLER, 23, {NULL, "nmethod::_deopt_handler_offset"}},
    {TRAIT_DEOPT_HANDLER, 26, {NULL, "nmethod::_deopt_handler_entry_offset"}},

    {TRAIT_DEOPT_MH_HANDLER, 8, {NULL, "nmethod::_deoptimize_mh_offset"}},
    {TRAIT_DEOPT_MH_HANDLER, 9, {"CompiledMethod::_deopt_mh_handler_begin"}},
    {TRAIT_DEOPT_MH_HANDLER, 23, {NULL, "nmethod::_deopt_mh_handler_offset"}},
    {TRAIT_DEOPT_MH_HANDLER, 26},

    {TRAIT_METADATA, 8, {NULL, "nmethod::_metadata_offset"}},
    {TRAIT_METADATA, 23, {NULL, "CodeBlob::_data_offset", "nmethod::_metadata_offset"}},
    {TRAIT_METADATA, 25, {"CodeBlob::_mutable_data", "CodeBlob::_relocation_size"}},

    {TRAIT_SCOPES, 8, {NULL, "nmethod::_scopes_data_offset"}},
    {TRAIT_SCOPES, 9, {"CompiledMethod::_scopes_data_begin"}},
    {TRAIT_SCOPES, 23, {"nmethod::_immutable_data", "nmethod::_scopes_data_offset"}},

    {TRAIT_PLACES, 8, {NULL, "nmethod::_scopes_pcs_offset"}},
    {TRAIT_PLACES, 23, {"nmethod::_immutable_data", "nmethod::_scopes_pcs_offset"}},

    {TRAIT_PLACES_END, 8, {NULL, "nmethod::_dependencies_offset"}},
    {TRAIT_PLACES_END, 23, {"nmethod::_immutable_data", "nmethod::_scopes_data_offset"}},

    {TRAIT_NMETHOD_METHOD, 8, {"nmethod::_method"}},
    {TRAIT_NMETHOD_METHOD, 9, {"CompiledMethod::_method"}},
    {TRAIT_NMETHOD_METHOD, 23, {"nmethod::_method"}},

    {TRAIT_CONST_FLAGS, 8, {"ConstMethod::_flags"}},
    {TRAIT_CONST_FLAGS, 21, {"ConstMethod::_flags._flags"}},

    {TRAIT_SOURCE_FILE, 8, {NULL, "InstanceKlass::_source_file_name_index"}},
    {TRAIT_SOURCE_FILE, 12, {"ConstantPool::_source_file_name_index"}},

    {TRAIT_CODE_HEAPS, 8, {"CodeCache::_heap"}},
    {TRAIT_CODE_HEAPS, 9, {NULL, "CodeCache::_heaps", "GenericGrowableArray::_len"}},
    {TRAIT_CODE_HEAPS, 12, {NULL, "CodeCache::_heaps", "GrowableArrayBase::_len"}},

    {TRAIT_ARCHIVE, 8},
    {TRAIT_ARCHIVE, 11, {NULL, "FileMapInfo::_current_info", "CDSFileMapRegion::_addr._base"}},
    {TRAIT_ARCHIVE,
     12,
     {"MetaspaceObj::_shared_metaspace_base", "MetaspaceObj::_shared_metaspace_top"}},
    {TRAIT_ARCHIVE, 26, {"MetaspaceObj::_aot_metaspace_base", "MetaspaceObj::_aot_metaspace_top"}},

    {TRAIT_COMPRESSED_OOPS,
     21,
     {"CompressedOops::_narrow_oop._base", "CompressedOops::_narrow_oop._shift"}},
    {TRAIT_COMPRESSED_OOPS, 24, {"CompressedOops::_base", "CompressedOops::_shift"}},

    {TRAIT_ZERO_EXCLUDED, 8, .x86_64 = false, .arm64 = false},
    {TRAIT_ZERO_EXCLUDED, 20, .x86_64 = true, .arm64 = true},

    {TRAIT_BYTECODE_SLOT, 8, .x86_64 = 56, .arm64 = 56},
    {TRAIT_BYTECODE_SLOT, 9, .x86_64 = 64, .arm64 = 72},

    /* As an index into struct pt_regs: r13, and x13 or x19. */
    {TRAIT_CALLER_SP_REGISTER, 8, .x86_64 = 2, .arm64 = 13},
    {TRAIT_CALLER_SP_REGISTER, 20, .x86_64 = 2, .arm64 = 19},

    {TRAIT_FIELD_OPTIONS, 21, .x86_64 = 0x15, .arm64 = 0x15},
    {TRAIT_FIELD_OPTIONS, 28, .x86_64 = 0xae, .arm64 = 0xae},
};

unsigned java_version(VmTables *tables)
{
    unsigned major = vm_int(tables, 0, "Abstract_VM_Version::_vm_major_version");
    bool is_javas = vm_has_fact(tables, "Abstract_VM_Version::_vm_security_version");
    return is_javas || major <= OLD_NUMBERING_LEAD ? major : major - OLD_NUMBERING_LEAD;
}

static bool applies(const Row *row, const VmTables *tables, unsigned version)
{
    for (size_t i = 0; i < G_N_ELEMENTS(row->facts); i++)
        if (row->facts[i] && !vm_has_fact(tables, row->facts[i]))
            return false;
    return row->since <= version;
}

Trait java_trait(VmTables *tables, unsigned version, TraitName name)
{
    for (size_t i = G_N_ELEMENTS(ROWS); i-- > 0;) {
        const Row *row = &ROWS[i];
        if (row->trait != name || !applies(row, tables, version))
            continue;
        Trait trait = {.number = runtime_is_arm64() ? row->arm64 : row->x86_64};
        for (size_t j = 0; j < G_N_ELEMENTS(row->facts); j++)
            trait.facts[j] = row->facts[j] ? vm_fact(tables, row->facts[j]) : 0;
        return trait;
    }
    tables->incomplete = true;
    return (Trait){0};
}
