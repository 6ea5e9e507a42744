/* Interpreters and virtual machines whose frames Kiln cannot read. Their native stacks look
 * healthy, so they are recognised only to say what is missing. */
#include <string.h>

#include "agent/runtimes/common/runtime.h"

/* By the name of the program or library, less any "lib" before it and any version after it. */
static const struct {
    const char *file, *language;
} KNOWN[] = {
    {"beam", "Erlang"},
    {"beam.smp", "Erlang"},
    {"julia-internal", "Julia"},
    {"mono-sgen", "Mono"},
    {"bun", "Bun"},
    {"deno", "Deno"},
    {"j9vm", "OpenJ9"},
    {"julia", "Julia"},
    {"lua", "Lua"},
    {"luajit", "LuaJIT"},
    {"mono", "Mono"},
    {"perl", "Perl"},
    {"pypy", "PyPy"},
    {"R", "R"},
    {"tcl", "Tcl"},
};

/* As in "3.1", "-5.1.so.2", "3.10-c.so" or nothing. */
static bool is_version(const char *text)
{
    return !*text || g_str_has_prefix(text, ".so") || g_ascii_isdigit(text[*text == '-']);
}

static const char *language_of(const Mapping *mapping)
{
    const char *name = mapping->file ? strrchr(mapping->file->path, '/') : NULL;
    if (!name)
        return NULL;
    name += g_str_has_prefix(name, "/lib") ? strlen("/lib") : 1;
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN); i++)
        if (g_str_has_prefix(name, KNOWN[i].file) && is_version(name + strlen(KNOWN[i].file)))
            return KNOWN[i].language;
    return NULL;
}

/* The largest, since a launcher is named like its library. */
static const Mapping *detect(const AddressSpace *space)
{
    const Mapping *found = NULL;
    for (const Mapping *mapping = space->mappings; mapping < space->mappings + space->count;
         mapping++)
        if ((!found || mapping->end - mapping->start > found->end - found->start) &&
            language_of(mapping))
            found = mapping;
    return found;
}

static bool attach(RuntimeProcess *process)
{
    process->language = language_of(address_space_find(process->space, process->code_start));
    return true;
}

/* Many programs link an interpreter that they never run. */
static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    for (uint32_t i = 0; !process->problem && i < count; i++)
        if (runtime_process_has_code(process, words[i]))
            runtime_process_set_problem(process,
                                        "%s is unsupported, so it shows only native frames, and "
                                        "any that it lists in /tmp/perf-PID.map",
                                        process->language);
}

const Runtime UNSUPPORTED_RUNTIME = {
    .name = "unsupported",
    .detect = detect,
    .attach = attach,
    .on_sample = on_sample,
};
