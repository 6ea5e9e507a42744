#include "agent/sampler/sample_types.h"

#include "lib/base/error.h"

static const char *const NAMES[] = {
    [SAMPLE_CPU] = "cpu", [SAMPLE_OFFCPU] = "offcpu", [SAMPLE_WALL] = "wall"};

unsigned sample_type_count(void)
{
    return G_N_ELEMENTS(NAMES);
}

ProfileType sample_type_profile(SampleType type)
{
    return known_type(NAMES[type])->type;
}

bool sample_type_includes(SampleType type, SampleType event)
{
    ThreadState state = event == SAMPLE_CPU      ? THREAD_RUNS
                        : event == SAMPLE_OFFCPU ? THREAD_WAITS
                                                 : 0;
    return type == event || known_type(NAMES[type])->thread_states & state;
}

bool sample_type_parse(const char *name, SampleType *type, GError **error)
{
    g_autoptr(GString) known = g_string_new("");
    for (unsigned i = 0; i < sample_type_count(); i++) {
        if (g_str_equal(name, NAMES[i])) {
            if (type)
                *type = i;
            return true;
        }
        g_string_append_printf(known, "%s%s", i ? ", " : "", NAMES[i]);
    }
    return fail_with(error, KILN_ERROR_USAGE, "the agent cannot sample the type '%s'; it has %s",
                     name, known->str);
}
