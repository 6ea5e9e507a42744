#include "tests/replay/player/maps.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/replay/player/walker.h"

/* The kernel's limit. Definitions come from this machine's build, and scratch space may be larger
 * on the other architecture. */
#define PER_CPU_BYTES 32768

typedef struct Map {
    struct Map *self; /* a walker's variable starts with the same pointer */
    char *name;
    enum bpf_map_type type;
    uint32_t key_size, value_size, entries;
    int fd;
    char *array;
    GHashTable *hash; /* a hash's values by GBytes, or the indexes of an array that were read */
} Map;

static GPtrArray *maps;

static size_t array_bytes(const Map *map)
{
    return (size_t)map->entries * map->value_size;
}

static void map_free(void *data)
{
    Map *map = data;
    if (map->array)
        munmap(map->array, array_bytes(map));
    close(map->fd);
    g_hash_table_unref(map->hash);
    g_free(map->name);
    g_free(map);
}

static Map *map_new(const char *name, enum bpf_map_type type, uint32_t key_size,
                    uint32_t value_size, uint32_t entries)
{
    Map *map = g_new(Map, 1);
    *map = (Map){map, g_strdup(name), type, key_size, value_size, entries, memfd_create(name, 0)};
    if (type == BPF_MAP_TYPE_PERCPU_ARRAY)
        map->value_size = PER_CPU_BYTES;
    if (type == BPF_MAP_TYPE_ARRAY || type == BPF_MAP_TYPE_PERCPU_ARRAY) {
        g_assert_no_errno(ftruncate(map->fd, array_bytes(map)));
        map->array = mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
        map->hash = g_hash_table_new(NULL, NULL);
    } else {
        map->hash = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                          (GDestroyNotify)g_bytes_unref, g_free);
    }
    maps = maps ? maps : g_ptr_array_new_with_free_func(map_free);
    g_ptr_array_add(maps, map);
    return map;
}

static Map *by_name(const char *name)
{
    for (unsigned i = 0; maps && i < maps->len; i++)
        if (g_str_equal(((Map *)maps->pdata[i])->name, name))
            return maps->pdata[i];
    return NULL;
}

static Map *by_fd(int fd)
{
    for (unsigned i = 0; i < maps->len; i++)
        if (((Map *)maps->pdata[i])->fd == fd)
            return maps->pdata[i];
    g_error("%d is no map's descriptor", fd);
}

void maps_bind(const struct bpf_map *definition, void *variable)
{
    const char *name = bpf_map__name(definition);
    Map *map = by_name(name);
    *(Map **)variable =
        map ? map
            : map_new(name, bpf_map__type(definition), bpf_map__key_size(definition),
                      bpf_map__value_size(definition), bpf_map__max_entries(definition));
}

int maps_find(const char *name)
{
    return by_name(name) ? by_name(name)->fd : -1;
}

void maps_free_all(void)
{
    g_clear_pointer(&maps, g_ptr_array_unref);
}

bool maps_was_read(const void *map, uint32_t index)
{
    return g_hash_table_contains(((const Map *)map)->hash, GUINT_TO_POINTER(index));
}

void *maps_value(const char *name, uint32_t key)
{
    return replay_lookup(by_name(name), &key);
}

void *replay_lookup(void *variable, const void *key)
{
    Map *map = *(Map **)variable;
    if (map->array) {
        uint32_t index = *(const uint32_t *)key;
        g_hash_table_add(map->hash, GUINT_TO_POINTER(index));
        return index < map->entries ? map->array + (size_t)index * map->value_size : NULL;
    }
    g_autoptr(GBytes) bytes = g_bytes_new_static(key, map->key_size);
    void *value = g_hash_table_lookup(map->hash, bytes);
    return value && map->type == BPF_MAP_TYPE_HASH_OF_MAPS ? *(Map **)value : value;
}

long replay_update(void *variable, const void *key, const void *value)
{
    Map *map = *(Map **)variable;
    if (map->array) {
        memcpy(replay_lookup(map, key), value, map->value_size);
        return 0;
    }
    void *copy = map->type == BPF_MAP_TYPE_HASH_OF_MAPS ? g_memdup2(value, sizeof(Map *))
                                                        : g_memdup2(value, map->value_size);
    g_hash_table_insert(map->hash, g_bytes_new(key, map->key_size), copy);
    return 0;
}

long replay_delete(void *variable, const void *key)
{
    Map *map = *(Map **)variable;
    g_autoptr(GBytes) bytes = g_bytes_new_static(key, map->key_size);
    return g_hash_table_remove(map->hash, bytes) ? 0 : -ENOENT;
}

/* The agent closes an inner map's descriptor once the outer map has it. So it gets a copy, and the
 * map is the last that was made. */
int bpf_map_create(enum bpf_map_type type, const char *name, __u32 key_size, __u32 value_size,
                   __u32 entries, const struct bpf_map_create_opts *options)
{
    return dup(map_new(name, type, key_size, value_size, entries)->fd);
}

int bpf_map_update_elem(int fd, const void *key, const void *value, __u64 flags)
{
    Map *map = by_fd(fd);
    bool of_maps = map->type == BPF_MAP_TYPE_HASH_OF_MAPS;
    return (int)replay_update(map, key, of_maps ? &maps->pdata[maps->len - 1] : value);
}

int bpf_map_delete_elem(int fd, const void *key)
{
    return (int)replay_delete(by_fd(fd), key);
}
