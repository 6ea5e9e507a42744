#include "tests/replay/player/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/files/errand.h"
#include "agent/process/procfs.h"
#include "bpf/globals.h"
#include "tests/replay/player/replaced.h"
#include "tests/replay/player/walker.h"

/* Memory is saved in aligned pieces of this size. */
#define LINE_BYTES 32

typedef struct {
    bool readable;
    uint8_t bytes[LINE_BYTES];
} Line;

static struct {
    int live_fd;
    GTree *lines; /* by address */
    json_t *unsaved;
    char *root, *tmp, *perf_map; /* paths, if there is a perf map */
} process;

static int compare_addresses(const void *a, const void *b, void *data)
{
    return (a > b) - (a < b);
}

static Line *add_line(uint64_t address, const uint8_t *bytes)
{
    Line *line = g_new0(Line, 1);
    line->readable = bytes;
    if (bytes)
        memcpy(line->bytes, bytes, LINE_BYTES);
    g_tree_insert(process.lines, (void *)address, line);
    return line;
}

static void write_perf_map(const char *text)
{
    process.root = g_dir_make_tmp("kiln-replay-XXXXXX", NULL);
    process.tmp = g_build_filename(process.root, "tmp", NULL);
    process.perf_map = g_build_filename(process.tmp, "perf-1.map", NULL);
    g_assert_no_errno(g_mkdir(process.tmp, 0700));
    g_assert_true(g_file_set_contents_full(process.perf_map, text, -1, 0, 0600, NULL));
}

void process_open(const json_t *saved)
{
    process =
        (typeof(process)){-1, g_tree_new_full(compare_addresses, NULL, NULL, g_free), json_array()};
    if (json_at(saved, "pid")) {
        g_autofree char *path =
            g_strdup_printf("/proc/%lld/mem", json_integer_value(json_at(saved, "pid")));
        g_assert_no_errno(process.live_fd = open(path, O_RDONLY | O_CLOEXEC));
    }
    const char *start;
    json_t *value;
    json_object_foreach (json_at(saved, "memory"), start, value) {
        size_t size;
        g_autofree uint8_t *bytes = g_base64_decode(json_string_value(value), &size);
        for (size_t at = 0; at < size; at += LINE_BYTES)
            add_line(g_ascii_strtoull(start, NULL, 16) + at, bytes + at);
    }
    size_t index;
    json_array_foreach (json_at(saved, "unreadable"), index, value)
        add_line(g_ascii_strtoull(json_string_value(value), NULL, 16), NULL);
    if (json_at(saved, "perf_map"))
        write_perf_map(json_string_at(saved, "perf_map"));
}

static void save_lines(json_t *memory, json_t *unreadable)
{
    for (GTreeNode *node = g_tree_node_first(process.lines); node;) {
        uint64_t start = (uintptr_t)g_tree_node_key(node);
        g_autofree char *key = g_strdup_printf("%" PRIx64, start);
        g_autoptr(GByteArray) run = g_byte_array_new();
        for (; node && (uintptr_t)g_tree_node_key(node) == start + run->len &&
               ((Line *)g_tree_node_value(node))->readable;
             node = g_tree_node_next(node))
            g_byte_array_append(run, ((Line *)g_tree_node_value(node))->bytes, LINE_BYTES);
        if (run->len) {
            g_autofree char *text = g_base64_encode(run->data, run->len);
            json_object_set_new(memory, key, json_string(text));
        } else {
            json_array_append_new(unreadable, json_string(key));
            node = g_tree_node_next(node);
        }
    }
}

void process_close(json_t *result)
{
    if (process.live_fd >= 0) {
        json_object_set_new(result, "memory", json_object());
        save_lines(json_at(result, "memory"), json_add_array(result, "unreadable"));
        close(process.live_fd);
    }
    json_object_set_new(result, "unsaved", process.unsaved);
    g_tree_unref(process.lines);
    char *paths[] = {process.perf_map, process.tmp, process.root};
    for (size_t i = 0; process.root && i < G_N_ELEMENTS(paths); i++) {
        g_remove(paths[i]);
        g_free(paths[i]);
    }
}

static const Line *line_at(uint64_t address)
{
    const Line *line = g_tree_lookup(process.lines, (void *)address);
    if (line)
        return line;
    if (process.live_fd < 0)
        json_array_append_new(process.unsaved, json_sprintf("%" PRIx64, address));
    uint8_t bytes[LINE_BYTES];
    bool readable = pread(process.live_fd, bytes, LINE_BYTES, (off_t)address) == LINE_BYTES;
    return add_line(address, readable ? bytes : NULL);
}

/* Returns how many bytes precede the first that is unreadable. */
static size_t read_some(uint8_t *to, size_t size, uint64_t address)
{
    size_t done = 0;
    while (done < size) {
        size_t skipped = (address + done) % LINE_BYTES;
        const Line *line = line_at(address + done - skipped);
        if (!line->readable)
            break;
        size_t part = MIN(size - done, LINE_BYTES - skipped);
        memcpy(to + done, line->bytes + skipped, part);
        done += part;
    }
    return done;
}

long replay_read(void *to, __u32 size, __u64 address)
{
    g_assert_cmpuint(size, <=, MAX_READ_BYTES);
    if (read_some(to, size, address) == size)
        return 0;
    memset(to, 0, size);
    return -EFAULT;
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *to, unsigned long to_count,
                                const struct iovec *from, unsigned long from_count,
                                unsigned long flags)
{
    g_assert_true(to_count == 1 && from_count == 1);
    size_t size = read_some(to->iov_base, to->iov_len, (uintptr_t)from->iov_base);
    errno = EFAULT;
    return size || !to->iov_len ? (ssize_t)size : -1;
}

/* Nothing here can hang, and no page has to be brought in. */
ErrandResult __wrap_errand_run(ErrandPlace place, unsigned patience_ms, void (*run)(void *box),
                               void *box, GDestroyNotify clear)
{
    if (place.kind != PLACE_MEMORY)
        run(box);
    return ERRAND_DONE;
}

int __wrap_procfs_open_root(pid_t pid)
{
    return process.root ? open(process.root, O_PATH | O_CLOEXEC) : -1;
}

ProcessIdentity __wrap_procfs_identity(pid_t pid)
{
    return (ProcessIdentity){.own_pid = 1, .user = geteuid()};
}

int __wrap_procfs_open_vdso(void)
{
    return -1;
}
