#include "agent/runtimes/jit/perf_map.h"

#include <string.h>

#define ENTRY_OVERHEAD 64 /* the tree's and the allocator's */

typedef struct {
    uint64_t start, end;
    GList age;
    char name[];
} Entry;

struct PerfMap {
    GTree *entries; /* disjoint */
    GQueue by_age;
    size_t bytes;
    bool overflowed;
    size_t line_length;
    char line[PERF_MAP_LINE_BYTES + 1];
};

/* Ranges that overlap are equal, which lets a look-up find any one of them. */
static int compare_ranges(const void *first, const void *second, void *unused)
{
    const Entry *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

PerfMap *perf_map_new(void)
{
    PerfMap *map = g_new0(PerfMap, 1);
    map->entries = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    return map;
}

void perf_map_free(PerfMap *map)
{
    g_tree_unref(map->entries);
    g_free(map);
}

static size_t cost(const Entry *entry)
{
    return sizeof *entry + strlen(entry->name) + ENTRY_OVERHEAD;
}

static void drop(PerfMap *map, Entry *entry)
{
    map->bytes -= cost(entry);
    g_queue_unlink(&map->by_age, &entry->age);
    g_tree_remove(map->entries, entry);
}

static bool take_hex(char **text, uint64_t *number)
{
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 16);
    size_t spaces = strspn(*text, " \t");
    *text += spaces;
    return spaces > 0;
}

static void add_line(PerfMap *map, char *line)
{
    uint64_t start, size;
    if (!take_hex(&line, &start) || !take_hex(&line, &size) || start + size <= start ||
        !*g_strchomp(line))
        return;
    Entry *entry = g_malloc(sizeof *entry + strlen(line) + 1);
    *entry = (Entry){start, start + size, {entry}};
    memcpy(entry->name, line, strlen(line) + 1);
    for (Entry *old; (old = g_tree_lookup(map->entries, entry));)
        drop(map, old);
    g_tree_insert(map->entries, entry, entry);
    g_queue_push_tail_link(&map->by_age, &entry->age);
    map->bytes += cost(entry);
}

void perf_map_trim(PerfMap *map, size_t limit)
{
    for (; map->bytes > limit; map->overflowed = true)
        drop(map, g_queue_peek_head(&map->by_age));
}

void perf_map_feed(PerfMap *map, const char *bytes, size_t size, size_t limit)
{
    for (const char *end = bytes + size; bytes < end;) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        size_t length = (newline ? newline : end) - bytes;
        length = MIN(length, PERF_MAP_LINE_BYTES - map->line_length);
        memcpy(map->line + map->line_length, bytes, length);
        map->line_length += length;
        if (!newline)
            return;
        map->line[map->line_length] = '\0';
        map->line_length = 0;
        add_line(map, map->line);
        perf_map_trim(map, limit);
        bytes = newline + 1;
    }
}

const char *perf_map_find(const PerfMap *map, uint64_t address)
{
    const Entry *entry = g_tree_lookup(map->entries, &(Entry){address, address + 1});
    return entry ? entry->name : NULL;
}

size_t perf_map_bytes(const PerfMap *map)
{
    return map->bytes;
}

bool perf_map_overflowed(const PerfMap *map)
{
    return map->overflowed;
}
