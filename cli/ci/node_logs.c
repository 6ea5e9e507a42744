#include "cli/ci/node_logs.h"

#include <stdbool.h>
#include <unistd.h>

#include "lib/base/file.h"

/* A log that only the flag caused has a line for each piece of the heap. */
#define MAX_BYPRODUCT_BYTES (64 << 20)

GHashTable *node_logs_list(void)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_pattern_match_simple("isolate-0x*-v8.log", name))
            g_hash_table_add(names, g_strdup(name));
    return names;
}

static bool is_byproduct(const char *name)
{
    g_autoptr(GBytes) log = file_read_limited(name, MAX_BYPRODUCT_BYTES, NULL);
    return log &&
           (!g_bytes_get_size(log) || !g_strstr_len(g_bytes_get_data(log, NULL),
                                                    (gssize)g_bytes_get_size(log), "\nprofiler,"));
}

void node_logs_remove_new(GHashTable *before)
{
    g_autoptr(GHashTable) after = node_logs_list();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, after);
    for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);)
        if (!g_hash_table_contains(before, name) && is_byproduct(name))
            unlink(name);
}
