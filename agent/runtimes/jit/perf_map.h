/* The names in a perf map: lines of `START SIZE NAME`, in hex, which a JIT appends as it compiles.
 * A later line replaces every earlier one that it overlaps. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PERF_MAP_LINE_BYTES 1024 /* a longer line is cut */

typedef struct PerfMap PerfMap;

PerfMap *perf_map_new(void);
void perf_map_free(PerfMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfMap, perf_map_free)

/* Takes the next bytes of the file. A line counts once it has ended, and a malformed one never.
 * The oldest names are dropped to stay within `limit` bytes of memory. */
void perf_map_feed(PerfMap *map, const char *bytes, size_t size, size_t limit);
void perf_map_trim(PerfMap *map, size_t limit);

/* The name, which lasts until the next feed, or NULL. */
const char *perf_map_find(const PerfMap *map, uint64_t address);

size_t perf_map_bytes(const PerfMap *map);

/* Whether any name was dropped for want of room. */
bool perf_map_overflowed(const PerfMap *map);
