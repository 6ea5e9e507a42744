#include "tests/unit/support/thin_rig.h"

#include <glib/gstdio.h>

#include "collector/store/embedded/steps.h"

void rig_thin(Rig *rig, const char *namespace, Level level, int64_t start)
{
    Embedded *store = (Embedded *)rig->store;
    g_autoptr(GHashTable) namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(namespaces, (char *)namespace);
    Allowance allowance = {catalog_folder(store->catalog), .bytes = UINT64_MAX};
    g_autoptr(GError) error = NULL;
    step_thin(store, level, start, namespaces, &allowance, &error);
    assert_no_error(error);
}

void rig_limit(Rig *rig, uint64_t bytes)
{
    rig->options.retention_size = bytes;
    rig_reopen(rig);
    rig_advance(rig, 0);
}

uint64_t rig_bytes(Rig *rig)
{
    uint64_t bytes = 0;
    g_autoptr(GPtrArray) files = rig_files(rig, "*");
    for (unsigned i = 0; i < files->len; i++) {
        GStatBuf status;
        assert_int_equal(g_stat(files->pdata[i], &status), 0);
        bytes += status.st_size;
    }
    return bytes;
}
