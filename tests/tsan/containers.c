/* Counts a call on a container as a read or a write of it, so that one with no lock is a race. */
#include "tests/tsan/wrap.h"

void __tsan_read1(void *address);
void __tsan_write1(void *address);

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
/* Kiln reads an array's or a queue's length directly, so that is the place that stands for it. */
#define ACCESS(access, place, type, name, parameters, arguments)                                   \
    WRAP(type, name) parameters                                                                    \
    {                                                                                              \
        access(place);                                                                             \
        return REAL(name) arguments;                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define READS_TABLE(...) ACCESS(__tsan_read1, table, __VA_ARGS__)
#define WRITES_TABLE(...) ACCESS(__tsan_write1, table, __VA_ARGS__)
#define WRITES_ARRAY(...) ACCESS(__tsan_write1, &array->len, __VA_ARGS__)
#define WRITES_QUEUE(...) ACCESS(__tsan_write1, &queue->length, __VA_ARGS__)

/* clang-format off */
READS_TABLE(void *, g_hash_table_lookup, (GHashTable *table, const void *key), (table, key))
READS_TABLE(gboolean, g_hash_table_contains, (GHashTable *table, const void *key), (table, key))
READS_TABLE(guint, g_hash_table_size, (GHashTable *table), (table))
READS_TABLE(GList *, g_hash_table_get_keys, (GHashTable *table), (table))
READS_TABLE(GList *, g_hash_table_get_values, (GHashTable *table), (table))
READS_TABLE(void, g_hash_table_iter_init, (GHashTableIter *iter, GHashTable *table), (iter, table))
WRITES_TABLE(gboolean, g_hash_table_add, (GHashTable *table, void *key), (table, key))
WRITES_TABLE(gboolean, g_hash_table_insert, (GHashTable *table, void *key, void *value),
             (table, key, value))
WRITES_TABLE(gboolean, g_hash_table_replace, (GHashTable *table, void *key, void *value),
             (table, key, value))
WRITES_TABLE(gboolean, g_hash_table_remove, (GHashTable *table, const void *key), (table, key))
WRITES_TABLE(void, g_hash_table_remove_all, (GHashTable *table), (table))
WRITES_TABLE(guint, g_hash_table_foreach_remove, (GHashTable *table, GHRFunc pick, void *data),
             (table, pick, data))

WRITES_ARRAY(GArray *, g_array_append_vals, (GArray *array, const void *items, guint count),
             (array, items, count))
WRITES_ARRAY(GArray *, g_array_set_size, (GArray *array, guint size), (array, size))
WRITES_ARRAY(GArray *, g_array_remove_index, (GArray *array, guint index), (array, index))
WRITES_ARRAY(void, g_array_sort, (GArray *array, GCompareFunc compare), (array, compare))
WRITES_ARRAY(void, g_ptr_array_add, (GPtrArray *array, void *item), (array, item))
WRITES_ARRAY(void, g_ptr_array_set_size, (GPtrArray *array, int size), (array, size))
WRITES_ARRAY(gboolean, g_ptr_array_remove, (GPtrArray *array, void *item), (array, item))
WRITES_ARRAY(gboolean, g_ptr_array_remove_fast, (GPtrArray *array, void *item), (array, item))
WRITES_ARRAY(void *, g_ptr_array_remove_index, (GPtrArray *array, guint index), (array, index))
WRITES_ARRAY(void, g_ptr_array_sort, (GPtrArray *array, GCompareFunc compare), (array, compare))

WRITES_QUEUE(void, g_queue_push_head, (GQueue *queue, void *item), (queue, item))
WRITES_QUEUE(void, g_queue_push_tail, (GQueue *queue, void *item), (queue, item))
WRITES_QUEUE(void *, g_queue_pop_head, (GQueue *queue), (queue))
WRITES_QUEUE(void *, g_queue_pop_tail, (GQueue *queue), (queue))
WRITES_QUEUE(void, g_queue_unlink, (GQueue *queue, GList *link), (queue, link))
