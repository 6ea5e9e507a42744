#include "agent/sampler/binaries.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/kernel/libbpf.h"
#include "agent/process/procfs.h"
#include "agent/process/quota.h"

typedef struct {
    uint64_t device, inode;
} FileKey;

typedef struct {
    Binary *binary;
    uint32_t payer, table_payer; /* targets */
    bool table_refused;
    uint32_t table;
    size_t table_bytes;
    FileKey key; /* each container has its own device number; this is the latest */
    unsigned holds;
    GList idle_link;
    int64_t idle_since;
} Entry;

/* The process whose files are being opened. */
typedef struct {
    pid_t pid;
    uint32_t target;
    int root_fd;
    char *mounts; /* read when first needed */
} Visit;

struct Binaries {
    Symbolizer *symbolizer;
    int tables_fd;
    bool use_tables;
    Binary *vdso;
    GHashTable *entries; /* by Binary */
    GHashTable *by_file; /* by FileKey */
    GQueue idle;         /* oldest first */
    size_t idle_bytes;
    uint32_t last_table;
    Quota count_quota, table_quota;
    BinaryStats stats;
};

static guint file_key_hash(const void *key)
{
    const FileKey *file = key;
    return (guint)(file->inode * 31 + file->device);
}

static gboolean file_key_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(FileKey)) == 0;
}

static void entry_free(void *data)
{
    Entry *entry = data;
    binary_unref(entry->binary);
    g_free(entry);
}

Binaries *binaries_new(Programs *programs, Symbolizer *symbolizer, bool use_tables)
{
    Binaries *binaries = g_new0(Binaries, 1);
    binaries->symbolizer = symbolizer;
    binaries->tables_fd = programs_map(programs, "tables");
    binaries->use_tables = use_tables;
    binaries->entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    binaries->by_file = g_hash_table_new(file_key_hash, file_key_equal);
    binaries->count_quota = quota_of(MAX_BINARIES);
    binaries->table_quota = quota_of(MAX_TABLE_BYTES);
    int vdso = procfs_open_vdso();
    if (vdso >= 0) {
        binaries->vdso = symbolizer_open(symbolizer, &(BinaryFile){vdso, -1, VDSO_PATH}, NULL);
        close(vdso);
    }
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    g_hash_table_unref(binaries->by_file);
    g_hash_table_unref(binaries->entries);
    g_clear_pointer(&binaries->vdso, binary_unref);
    quota_clear(&binaries->count_quota);
    quota_clear(&binaries->table_quota);
    g_free(binaries);
}

static void enter_idle(Binaries *binaries, Entry *entry)
{
    entry->idle_since = g_get_monotonic_time();
    g_queue_push_tail_link(&binaries->idle, &entry->idle_link);
    binaries->idle_bytes += entry->table_bytes;
}

static void leave_idle(Binaries *binaries, Entry *entry)
{
    g_queue_unlink(&binaries->idle, &entry->idle_link);
    binaries->idle_bytes -= entry->table_bytes;
}

static void request_table(Binaries *binaries, Entry *entry, uint32_t target)
{
    entry->table = TABLE_PENDING;
    entry->table_payer = target;
    entry->table_refused = false;
    binaries->stats.tables_pending++;
    binary_request_unwind_table(entry->binary);
}

/* NULL if the binary is new, and the target has no room for it. */
static Entry *entry_for(Binaries *binaries, Binary *binary, uint32_t target)
{
    Entry *entry = g_hash_table_lookup(binaries->entries, binary);
    if (entry && entry->table_refused && entry->table_payer != target)
        request_table(binaries, entry, target);
    if (entry || !quota_take(&binaries->count_quota, target, 1))
        return entry;
    entry = g_new0(Entry, 1);
    entry->binary = binary_ref(binary);
    entry->payer = target;
    entry->idle_link.data = entry;
    g_hash_table_insert(binaries->entries, binary, entry);
    enter_idle(binaries, entry);
    if (binaries->use_tables)
        request_table(binaries, entry, target);
    return entry;
}

static void forget_file(Binaries *binaries, const Entry *entry)
{
    if (g_hash_table_lookup(binaries->by_file, &entry->key) == entry)
        g_hash_table_remove(binaries->by_file, &entry->key);
}

static Binary *open_new(Binaries *binaries, Visit *visit, int handle, const MappedFile *file)
{
    if (!quota_room(&binaries->count_quota, visit->target))
        return NULL;
    if (!visit->mounts)
        visit->mounts = procfs_read_mounts(visit->pid);
    BinaryFile found = {handle, visit->root_fd, file->path,
                        procfs_is_in_overlay(visit->mounts, handle)};
    Binary *binary = symbolizer_open(binaries->symbolizer, &found, NULL);
    if (binary) {
        Entry *entry = entry_for(binaries, binary, visit->target);
        forget_file(binaries, entry);
        entry->key = (FileKey){file->device, file->inode};
        g_hash_table_replace(binaries->by_file, &entry->key, entry);
    }
    return binary;
}

static Binary *open_file(Binaries *binaries, Visit *visit, const Mapping *mapping)
{
    const MappedFile *file = mapping->file;
    int handle = procfs_find_mapping(visit->pid, visit->root_fd, mapping);
    if (handle < 0)
        return NULL;
    const Entry *known =
        g_hash_table_lookup(binaries->by_file, &(FileKey){file->device, file->inode});
    Binary *binary = known && binary_is_file(known->binary, handle)
                         ? binary_ref(known->binary)
                         : open_new(binaries, visit, handle, file);
    close(handle);
    return binary;
}

Binary *binaries_recall(Binaries *binaries, MappedFile *file)
{
    if (file->binary)
        return file->binary;
    const Entry *entry =
        g_hash_table_lookup(binaries->by_file, &(FileKey){file->device, file->inode});
    Binary *binary = !file->inode ? binaries->vdso : entry ? entry->binary : NULL;
    file->binary = binary ? binary_ref(binary) : NULL;
    return file->binary;
}

void binaries_open(Binaries *binaries, pid_t pid, uint32_t target, AddressSpace *space)
{
    Visit visit = {pid, target, -1};
    for (const Mapping *mapping = space->mappings; mapping < space->mappings + space->count;
         mapping++) {
        MappedFile *file = mapping->file;
        if (!file || file->binary || file->open_tried)
            continue;
        file->open_tried = true;
        if (visit.root_fd < 0)
            visit.root_fd = procfs_open_root(pid);
        if (file->inode)
            file->binary = open_file(binaries, &visit, mapping);
        if (!binaries_recall(binaries, file))
            binaries->stats.unopened++;
    }
    if (visit.root_fd >= 0)
        close(visit.root_fd);
    g_free(visit.mounts);
}

bool binaries_hold(Binaries *binaries, Binary *binary, uint32_t target)
{
    Entry *entry = entry_for(binaries, binary, target);
    if (entry && entry->holds++ == 0)
        leave_idle(binaries, entry);
    return entry;
}

void binaries_release(Binaries *binaries, Binary *binary)
{
    Entry *entry = g_hash_table_lookup(binaries->entries, binary);
    if (--entry->holds == 0)
        enter_idle(binaries, entry);
}

uint32_t binaries_table(const Binaries *binaries, const Binary *binary)
{
    const Entry *entry = g_hash_table_lookup(binaries->entries, binary);
    return entry->table;
}

static bool load_table(Binaries *binaries, uint32_t id, const UnwindRows *rows, size_t line_count)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kiln_table", sizeof(uint32_t),
                            sizeof(struct table_line), line_count, &options);
    if (fd < 0)
        return false;
    size_t bytes = line_count * sizeof(struct table_line);
    struct table_line *lines = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    bool loaded = lines != MAP_FAILED;
    if (loaded) {
        table_pack(rows, lines);
        munmap(lines, bytes);
        loaded = bpf_map_update_elem(binaries->tables_fd, &id, &fd, BPF_ANY) == 0;
    }
    close(fd);
    return loaded;
}

void binaries_set_table(Binaries *binaries, const Binary *binary, const UnwindRows *rows)
{
    Entry *entry = g_hash_table_lookup(binaries->entries, binary);
    if (!entry || entry->table != TABLE_PENDING)
        return;
    entry->table = TABLE_NONE;
    binaries->stats.tables_pending--;
    size_t line_count = table_line_count(rows), bytes = line_count * sizeof(struct table_line);
    if (!line_count)
        return;
    if (bytes > quota_room(&binaries->table_quota, entry->table_payer) ||
        !load_table(binaries, ++binaries->last_table, rows, line_count)) {
        entry->table_refused = true;
        binaries->stats.tables_refused++;
        return;
    }
    entry->table = binaries->last_table;
    entry->table_bytes = bytes;
    quota_take(&binaries->table_quota, entry->table_payer, bytes);
    if (!entry->holds)
        binaries->idle_bytes += bytes;
}

static bool idle_past_bounds(const Binaries *binaries, const Entry *oldest)
{
    return binaries->idle.length > MAX_IDLE_BINARIES ||
           binaries->idle_bytes > MAX_IDLE_TABLE_BYTES ||
           g_get_monotonic_time() - oldest->idle_since > MAX_IDLE_SECONDS * G_TIME_SPAN_SECOND;
}

void binaries_trim(Binaries *binaries)
{
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(uint32_t));
    for (Entry *entry;
         (entry = g_queue_peek_head(&binaries->idle)) && idle_past_bounds(binaries, entry);) {
        if (entry->table_bytes)
            g_array_append_val(tables, entry->table);
        quota_give_back(&binaries->table_quota, entry->table_payer, entry->table_bytes);
        quota_give_back(&binaries->count_quota, entry->payer, 1);
        binaries->stats.tables_pending -= entry->table == TABLE_PENDING;
        leave_idle(binaries, entry);
        forget_file(binaries, entry);
        g_hash_table_remove(binaries->entries, entry->binary);
    }
    /* Each call that changes a map of maps waits for an RCU grace period, so make only one. */
    uint32_t count = tables->len;
    if (count)
        bpf_map_delete_batch(binaries->tables_fd, tables->data, &count, NULL);
}

BinaryStats binaries_stats(const Binaries *binaries)
{
    BinaryStats stats = binaries->stats;
    stats.count = g_hash_table_size(binaries->entries);
    stats.table_bytes = binaries->table_quota.used;
    return stats;
}
