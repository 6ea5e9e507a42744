/* Follows a process's /tmp/perf-PID.map, as the process itself sees that path and its PID. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "agent/runtimes/jit/perf_map.h"

#define MAP_FILE_STEP_BYTES (1 << 20)     /* read by one update */
#define MAP_FILE_BACKLOG_BYTES (64 << 20) /* of more that is unread, only the end is read */

typedef struct MapFile MapFile;

MapFile *map_file_new(pid_t pid, uint32_t target);
void map_file_free(MapFile *file);

/* Opens the file if need be, and reads on. Returns whether the names have changed. `limit` is
 * perf_map_feed's. What a slow mount does not give within 0.1 s is left for a later update. */
bool map_file_update(MapFile *file, size_t limit);

/* NULL while there is no file to trust. */
const PerfMap *map_file_names(const MapFile *file);

/* Whether the last update reached the end. Until then a name may be one that was replaced. */
bool map_file_is_current(const MapFile *file);

/* Why there are no names, such as "belongs to another user". NULL if there is no such file. */
const char *map_file_obstacle(const MapFile *file);
