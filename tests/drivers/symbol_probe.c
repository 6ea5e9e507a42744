/* Drives the symbolizer for tests and benchmarks. Each line of input is a JSON command, which gets
 * one line of JSON back once the symbolizer has nothing left to do.
 *
 * Usage: symbol_probe TIME_LIMIT_MS DEBUGINFOD_URLS */
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/symbols/child/parser_child.h"
#include "agent/symbols/symbolizer.h"
#include "lib/base/json.h"

typedef struct {
    Symbolizer *symbolizer;
    GHashTable *binaries; /* by the name that the test gave */
    const char *table_path;
    json_t *table;
} Probe;

static void dispatch(Probe *probe, int wait_ms)
{
    poll(&(struct pollfd){symbolizer_fd(probe->symbolizer), POLLIN}, 1, wait_ms);
    symbolizer_dispatch(probe->symbolizer);
}

static void settle(Probe *probe)
{
    for (dispatch(probe, 0); symbolizer_busy(probe->symbolizer);)
        dispatch(probe, -1);
}

static void on_unwind_table(Binary *binary, const struct unwind_row *rows, size_t row_count,
                            const struct unwind_rule *rules, size_t rule_count, void *data)
{
    Probe *probe = data;
    probe->table = json_pack("{s:i,s:i}", "rows", (int)row_count, "rules", (int)rule_count);
    FILE *file = probe->table_path && row_count ? fopen(probe->table_path, "we") : NULL;
    if (file) {
        fwrite(rules, sizeof *rules, rule_count, file);
        fwrite(rows, sizeof *rows, row_count, file);
        fclose(file);
    }
}

static json_t *open_binary(Probe *probe, const json_t *command)
{
    const char *path = json_string_at(command, "path"), *root = json_string_at(command, "root");
    g_autofree char *outside = g_build_filename(root, path, NULL);
    int fd = open(outside, O_PATH | O_CLOEXEC), root_fd = open(root, O_PATH | O_CLOEXEC);
    g_autoptr(GError) error = NULL;
    struct statfs system = {0};
    fstatfs(fd, &system);
    BinaryFile file = {fd, root_fd, path, system.f_type == OVERLAYFS_SUPER_MAGIC};
    Binary *binary = symbolizer_open(probe->symbolizer, &file, &error);
    close(fd);
    close(root_fd);
    if (!binary)
        return json_pack("{s:s}", "error", error->message);
    g_hash_table_insert(probe->binaries, g_strdup(json_string_at(command, "id")), binary);
    settle(probe);

    size_t count;
    const LoadSegment *segments = binary_segments(binary, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("[I,I,I]", (json_int_t)segments[i].offset,
                                              (json_int_t)segments[i].address,
                                              (json_int_t)segments[i].size));
    return json_pack("{s:s,s:o}", "build_id", binary_build_id(binary), "segments", list);
}

static json_t *describe_stack(const StackTable *table, StackId stack)
{
    json_t *frames = json_array();
    for (; stack != STACK_ROOT; stack = stack_table_stacks(table)[stack].caller) {
        Frame frame = stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
        Function function = stack_table_functions(table)[frame.function];
        json_t *described = json_pack(
            "{s:s,s:s,s:s,s:i,s:i,s:s,s:s,s:s,s:I}", "name",
            stack_table_string(table, function.name), "system_name",
            stack_table_string(table, function.system_name), "file",
            stack_table_string(table, function.file), "start_line", function.start_line, "line",
            frame.line, "kind", frame_kind_name(frame.kind), "binary",
            stack_table_string(table, frame.binary), "build_id",
            stack_table_string(table, frame.build_id), "offset", (json_int_t)frame.offset);
        json_array_insert_new(frames, 0, described);
    }
    return frames;
}

/* Each command has a stack table of its own, as each epoch does. */
static json_t *resolve(Probe *probe, Binary *binary, const json_t *command)
{
    g_autoptr(StackTable) table = stack_table_new();
    const json_t *offsets = json_at(command, "offsets");
    bool quiet = json_is_true(json_at(command, "quiet"));
    json_t *stacks = json_array();
    for (size_t done = 0, count = json_array_size(offsets); done < count; settle(probe)) {
        bool waiting = false;
        for (size_t i = done; i < count && i < done + 4096; i++) {
            uint64_t offset = json_integer_value(json_array_get(offsets, i));
            waiting |= !binary_resolve(binary, offset);
            done += !waiting;
            if (!waiting && !quiet)
                json_array_append_new(
                    stacks,
                    describe_stack(table, binary_push_frames(binary, offset, table, STACK_ROOT)));
        }
    }
    return stacks;
}

static json_t *run(Probe *probe, const json_t *command)
{
    const char *operation = json_string_at(command, "op"), *id = json_string_at(command, "id");
    Binary *binary =
        id ? g_hash_table_lookup(probe->binaries, id) : symbolizer_kernel(probe->symbolizer);
    if (g_str_equal(operation, "open"))
        return open_binary(probe, command);
    if (g_str_equal(operation, "resolve"))
        return resolve(probe, binary, command);
    if (g_str_equal(operation, "table")) {
        probe->table_path = json_string_at(command, "out");
        binary_request_unwind_table(binary);
        settle(probe);
        return g_steal_pointer(&probe->table);
    }
    if (g_str_equal(operation, "close"))
        g_hash_table_remove(probe->binaries, id);
    settle(probe);
    g_autoptr(GString) metrics = g_string_new(NULL);
    symbolizer_write_metrics(probe->symbolizer, metrics);
    return json_pack("{s:s,s:s?}", "metrics", metrics->str, "kernel_problem",
                     symbolizer_kernel_problem(probe->symbolizer));
}

int main(int argc, char **argv)
{
    parser_child_run(argc, argv);
    if (argc != 3)
        return 2;
    Probe probe = {0};
    SymbolizerOptions options = {.time_limit_ms = strtoul(argv[1], NULL, 10),
                                 .debuginfod_urls = argv[2],
                                 .on_unwind_table = on_unwind_table,
                                 .data = &probe};
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&options);
    g_autoptr(GHashTable) binaries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_unref);
    probe.symbolizer = symbolizer;
    probe.binaries = binaries;

    g_autofree char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        g_autoptr(json_t) command = json_loads(line, 0, NULL);
        g_autoptr(json_t) answer = run(&probe, command);
        json_dumpf(answer, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
