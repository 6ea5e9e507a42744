#include "agent/managed/managed_names.h"

#include "agent/managed/method_name.h"
#include "agent/managed/method_offset.h"
#include "agent/managed/pdb_lines.h"
#include "agent/managed/ready_to_run.h"

/* Past this, what has been read of a file's assemblies is dropped. */
#define MAX_INFLATED_BYTES (32 << 20)

/* What has been read of one assembly. */
typedef struct {
    Metadata metadata, pdb;
    Span inflated_pdb;
    NativeMethods *methods; /* made when first needed */
} Reading;

struct ManagedNames {
    ManagedFile *file;
    GBytes *pdb;
    GHashTable *readings; /* by Assembly */
    size_t inflated_bytes;
    GString *name, *source;
};

static void reading_free(void *data)
{
    Reading *reading = data;
    g_clear_pointer(&reading->methods, native_methods_free);
    g_free((void *)reading->inflated_pdb.data);
    g_free(reading);
}

ManagedNames *managed_names_new(GBytes *file, GBytes *pdb)
{
    ManagedFile *opened = managed_file_new(file);
    if (!opened)
        return NULL;
    ManagedNames *names = g_new(ManagedNames, 1);
    *names = (ManagedNames){
        .file = opened,
        .pdb = pdb ? g_bytes_ref(pdb) : g_bytes_new(NULL, 0),
        .readings = g_hash_table_new_full(NULL, NULL, NULL, reading_free),
        .name = g_string_new(NULL),
        .source = g_string_new(NULL),
    };
    return names;
}

void managed_names_free(ManagedNames *names)
{
    g_hash_table_unref(names->readings);
    managed_file_free(names->file);
    g_bytes_unref(names->pdb);
    g_string_free(names->name, true);
    g_string_free(names->source, true);
    g_free(names);
}

static bool open_pdb(Reading *reading, const Assembly *assembly, Span pdb)
{
    uint8_t id[PDB_ID_BYTES];
    if (assembly_pdb_name(assembly, id) && metadata_open(&reading->pdb, pdb) &&
        reading->pdb.pdb_id.size && memcmp(id, reading->pdb.pdb_id.data, sizeof id) == 0)
        return true;
    reading->pdb = (Metadata){0};
    return false;
}

static Reading *read_assembly(ManagedNames *names, const Assembly *assembly)
{
    Reading *reading = g_hash_table_lookup(names->readings, assembly);
    if (reading)
        return reading;
    if (names->inflated_bytes > MAX_INFLATED_BYTES) {
        g_hash_table_remove_all(names->readings);
        names->inflated_bytes = 0;
    }
    reading = g_new0(Reading, 1);
    g_hash_table_insert(names->readings, (void *)assembly, reading);
    metadata_open(&reading->metadata, assembly->metadata);
    if (!open_pdb(reading, assembly,
                  (Span){g_bytes_get_data(names->pdb, NULL), g_bytes_get_size(names->pdb)})) {
        reading->inflated_pdb = assembly_inflate_pdb(assembly);
        names->inflated_bytes += reading->inflated_pdb.size;
        open_pdb(reading, assembly, reading->inflated_pdb);
    }
    return reading;
}

static const Assembly *assembly_with(const ManagedFile *file, uint64_t offset)
{
    for (guint i = 0; i < file->assemblies->len; i++) {
        const Assembly *assembly = &g_array_index(file->assemblies, Assembly, i);
        if (offset - managed_file_offset(file, assembly->bytes) < assembly->bytes.size)
            return assembly;
    }
    return NULL;
}

bool managed_names_find(ManagedNames *names, uint64_t offset, SourceChain *chain)
{
    bool is_jitted = offset & METHOD_OFFSET_MARK;
    MethodOffset method = method_offset_unpack(offset);
    const Assembly *assembly = assembly_with(names->file, is_jitted ? method.position : offset);
    chain->count = 0;
    chain->reach = (Reach){0};
    chain->mangled = false;
    chain->is_managed = assembly;
    if (!assembly)
        return false;

    Reading *reading = read_assembly(names, assembly);
    MethodPlace place = {method.row, method.il_offset, method.il_offset != NO_IL_OFFSET};
    if (!is_jitted) {
        if (!reading->methods)
            reading->methods = native_methods_new(assembly, &reading->metadata);
        offset -= managed_file_offset(names->file, assembly->bytes);
        place = native_methods_find(reading->methods, assembly_rva_of(assembly, offset));
    }
    if (method_name_write(&reading->metadata, place.row, names->name)) {
        MethodLines lines =
            pdb_lines_find(&reading->pdb, place.row, place.il_offset, names->source);
        chain->frames[chain->count++] =
            (SourceFrame){names->name->str, lines.line ? names->source->str : NULL,
                          place.has_il_offset ? lines.line : 0, lines.first_line};
    }
    return true;
}
