#include "agent/sample_types.h"

#include "lib/base/error.h"

static const ProfileType types[] = {
    [SAMPLE_CPU] = {"cpu", "nanoseconds", TYPE_SUM},
    [SAMPLE_OFFCPU] = {"offcpu", "nanoseconds", TYPE_SUM},
    [SAMPLE_WALL] = {"wall", "nanoseconds", TYPE_SUM},
};

unsigned sample_type_count(void)
{
    return G_N_ELEMENTS(types);
}

ProfileType sample_type_profile(SampleType type)
{
    return types[type];
}

bool sample_type_includes(SampleType type, SampleType event)
{
    return type == event || type == SAMPLE_WALL;
}

bool sample_type_parse(const char *name, SampleType *type, GError **error)
{
    g_autoptr(GString) known = g_string_new("");
    for (unsigned i = 0; i < sample_type_count(); i++) {
        if (g_str_equal(name, types[i].name)) {
            if (type)
                *type = i;
            return true;
        }
        g_string_append_printf(known, "%s%s", i ? ", " : "", types[i].name);
    }
    return fail_with(error, KILN_ERROR_USAGE, "the agent cannot sample the type '%s'; it has %s",
                     name, known->str);
}
