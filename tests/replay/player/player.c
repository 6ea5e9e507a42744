/* Takes a stack as the agent does, with no kernel and no privileges.
 *
 * Each line of its input is a case in JSON, and each line of its output the result. The walkers,
 * the tables, the runtimes and the naming are the agent's own. tests/replay/fixture.py has the
 * format. */
#include "agent/sampler/stack_namer.h"
#include "agent/symbols/child/parser_child.h"
#include "tests/replay/player/files.h"
#include "tests/replay/player/kernel.h"
#include "tests/replay/player/process.h"

#define TARGET 1

typedef struct {
    Programs *programs;
    Binaries *binaries;
    CodeMap *code_map;
    Runtimes *runtimes;
    StackNamer *namer;
    AddressSpace *space;
} Agent;

static void on_link_changed(pid_t pid, struct runtime_link link, void *data)
{
    const Agent *agent = data;
    code_map_link(agent->code_map, pid, link);
}

static uint64_t hex_value(const json_t *text)
{
    return g_ascii_strtoull(json_string_value(text), NULL, 16);
}

static ReplayThread thread_of(const json_t *saved)
{
    ReplayThread thread = {
        .header = {INT64_MAX, RECORD_SAMPLE, TARGET, REPLAY_PID},
        .thread_pointer = hex_value(json_at(saved, "thread_pointer")),
    };
    const json_t *registers = json_at(saved, "registers");
    for (size_t i = 0; i < MIN(json_array_size(registers), REPLAY_MAX_REGISTERS); i++)
        thread.registers[i] = hex_value(json_array_get(registers, i));
    return thread;
}

static json_t *describe_frames(const StackTable *table, StackId stack)
{
    json_t *frames = json_array();
    for (; stack != STACK_ROOT; stack = stack_table_stacks(table)[stack].caller) {
        const Frame *frame = &stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
        const Function *function = &stack_table_functions(table)[frame->function];
        json_array_insert_new(frames, 0,
                              json_pack("{ss ss si ss}", "name",
                                        stack_table_string(table, function->name), "file",
                                        stack_table_string(table, function->file), "line",
                                        frame->line, "kind", frame_kind_name(frame->kind)));
    }
    return frames;
}

static json_t *take_stack(const Agent *agent, const json_t *saved, AddressSpace *space)
{
    ReplayThread thread = thread_of(saved);
    g_autoptr(GPtrArray) records = kernel_sample(agent->programs, &thread);
    for (unsigned i = 0; i + 1 < records->len; i++)
        runtimes_take_record(agent->runtimes, g_bytes_get_data(records->pdata[i], NULL),
                             g_bytes_get_size(records->pdata[i]));
    const struct sample_record *sample = g_bytes_get_data(records->pdata[records->len - 1], NULL);
    RawStack raw = {space, (const __u64 *)(sample + 1), sample->word_count, sample->truncation,
                    runtimes_take_sample(agent->runtimes, sample, space)};

    g_autoptr(StackTable) table = stack_table_new();
    stack_namer_set_table(agent->namer, table);
    StackId stack;
    while (!stack_namer_name(agent->namer, &raw, false, &stack))
        files_wait();

    json_t *result =
        json_pack("{so si so}", "frames", describe_frames(table, stack), "truncation",
                  raw.truncation, "problems", runtimes_problems(agent->runtimes, TARGET));
    json_t *addresses = json_add_array(result, "addresses");
    for (uint32_t i = 0; i < raw.count; i++)
        if (WORD_KIND(raw.words[i]) <= WORD_INSTRUCTION)
            json_array_append_new(addresses, json_integer(WORD_VALUE(raw.words[i])));
    return result;
}

static void agent_start(Agent *agent, Symbolizer *symbolizer, const json_t *saved)
{
    *agent = (Agent){kernel_new(g_intern_string(json_string_at(saved, "architecture")))};
    agent->binaries = binaries_new(agent->programs, symbolizer, true);
    agent->code_map = code_map_new(agent->programs, agent->binaries, NULL);
    agent->runtimes = runtimes_new(agent->programs, on_link_changed, agent);
    agent->namer = stack_namer_new(agent->binaries, symbolizer, agent->runtimes);

    uint64_t serials = 0;
    AddressSpace *space = agent->space =
        address_space_parse(json_string_at(saved, "maps"), NULL, &serials);
    files_open(json_at(saved, "files"), space);
    code_map_set(agent->code_map, REPLAY_PID, TARGET, space);
    files_load_tables(agent->binaries, agent->code_map);
    runtimes_update(agent->runtimes, REPLAY_PID, TARGET, space);
}

static void agent_stop(Agent *agent)
{
    stack_namer_free(agent->namer);
    runtimes_free(agent->runtimes);
    code_map_free(agent->code_map);
    binaries_free(agent->binaries);
    address_space_unref(agent->space);
    programs_free(agent->programs);
    files_close();
    *agent = (Agent){0};
}

/* All is made anew, so that no cache spares a case a read that it would need alone. Only "follow"
 * keeps the agent, for the next step of a live process whose mappings stay the same. */
static json_t *play(Agent *agent, Symbolizer *symbolizer, const json_t *saved)
{
    process_open(saved);
    json_t *modules = files_begin(saved);
    if (!agent->programs)
        agent_start(agent, symbolizer, saved);
    json_t *result = take_stack(agent, saved, agent->space);
    json_object_set_new(result, "modules", modules);
    if (!json_at(saved, "follow")) {
        if (json_at(saved, "pid"))
            json_object_set_new(result, "files", files_derive(agent->binaries));
        agent_stop(agent);
    }
    process_close(result);
    return result;
}

int main(int argc, char **argv)
{
    parser_child_run(argc, argv);
    Symbolizer *symbolizer = files_start();
    Agent agent = {0};
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        json_error_t error;
        g_autoptr(json_t) saved = json_loads(line, 0, &error);
        if (!saved)
            g_error("a case is not JSON: %s", error.text);
        g_autoptr(json_t) result = play(&agent, symbolizer, saved);
        g_autofree char *text = json_to_text(result);
        puts(text);
        fflush(stdout);
    }
    free(line);
    if (agent.programs)
        agent_stop(&agent);
    files_stop();
    return 0;
}
