/* The stack tables that queries read. A service's partitions hold much the same stacks, so all of
 * them are translated into one table, and a merge over many hours adds into one array. */
#pragma once

#include "collector/store/embedded/partition.h"
#include "collector/store/tail_map.h"

typedef struct TableCache TableCache;
typedef struct ServiceTable ServiceTable;

TableCache *table_cache_new(void);
void table_cache_free(TableCache *cache);
size_t table_cache_bytes(TableCache *cache);

/* Gives the caller sole use of a service's table, or NULL if another keeps it past the timeout. */
ServiceTable *table_cache_take(TableCache *cache, const char *namespace, const char *service,
                               unsigned timeout_ms);
void table_cache_give_back(TableCache *cache, ServiceTable *table);

/* Frees a service's table, unless it is taken. */
void table_cache_forget(TableCache *cache, const char *namespace, const char *service);

StackTable *service_table_stacks(const ServiceTable *table);
size_t service_table_bytes(const ServiceTable *table);

/* Reads what the service has gained in a partition, and returns that partition's translation.
 * NULL if the connection fails, or with `error` if memory is refused. */
const TailMap *service_table_load(ServiceTable *table, const Partition *partition, Database *db,
                                  int64_t service, GError **error);
