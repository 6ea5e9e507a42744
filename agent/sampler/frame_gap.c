#include "agent/sampler/frame_gap.h"

#include <string.h>

const char *truncation_name(enum truncation reason)
{
    static const char *const NAMES[TRUNCATION_COUNT] = {
        [TRUNCATED_NEW_PROCESS] = "new_process",
        [TRUNCATED_TABLE_PENDING] = "table_pending",
        [TRUNCATED_NO_UNWIND_INFO] = "no_unwind_info",
        [TRUNCATED_UNKNOWN_CODE] = "unknown_code",
        [TRUNCATED_UNSUPPORTED_RULE] = "unsupported_rule",
        [TRUNCATED_UNREADABLE_STACK] = "unreadable_stack",
        [TRUNCATED_TOO_DEEP] = "too_deep",
        [TRUNCATED_NO_FRAME_POINTER] = "no_frame_pointer",
        [TRUNCATED_32_BIT] = "32_bit",
        [TRUNCATED_HIDDEN_PROCESS] = "hidden_process",
        [TRUNCATED_PYTHON_FRAME] = "python_frame",
        [TRUNCATED_ALREADY_WAITING] = "already_waiting",
        [TRUNCATED_TOO_MANY_WAITING] = "too_many_waiting",
        [TRUNCATED_PHP_FRAME] = "php_frame",
    };
    return NAMES[reason];
}

static bool is_system_library(const char *path)
{
    return g_str_equal(path, VDSO_PATH) ||
           ((g_str_has_prefix(path, "/lib") || g_str_has_prefix(path, "/usr/lib")) &&
            strstr(strrchr(path, '/'), ".so"));
}

static const Frame *leaf_of(const StackTable *table, StackId stack)
{
    return &stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
}

static const char *name_of(const StackTable *table, FunctionId function)
{
    return stack_table_string(table, stack_table_functions(table)[function].name);
}

void frame_traits_add_runtimes(FrameTraits *traits, const StackTable *table, StackId stack)
{
    const char *name = name_of(table, leaf_of(table, stack)->function);
    /* Stubs and the like are in brackets. */
    traits->runtime_name |= *name != '[';
    traits->unread |= g_str_has_prefix(name, "[unknown ");
}

void frame_traits_add_native(FrameTraits *traits, const StackTable *table, StackId stack,
                             const char *path)
{
    traits->runtime_name |= leaf_of(table, stack)->kind == FRAME_DOTNET; /* precompiled */
    if (is_system_library(path))
        return;
    FunctionId function = leaf_of(table, stack)->function;
    const char *name = name_of(table, function);
    traits->stripped |= !function;
    /* Stripping leaves these. */
    traits->native_name |=
        function && !g_str_equal(name, "_start") && !g_str_has_suffix(name, "@plt");
}

static const char *stripped_binary(const StackTable *table, StackId stack)
{
    for (; stack != STACK_ROOT; stack = stack_table_stacks(table)[stack].caller) {
        const Frame *frame = leaf_of(table, stack);
        const char *path = stack_table_string(table, frame->binary);
        if (!frame->function && frame->kind == FRAME_NATIVE && *path && !is_system_library(path))
            return path;
    }
    return "";
}

static const RuntimeProcess *first_with_problem(const RuntimeSet *runtimes)
{
    FOR_EACH_RUNTIME (kind)
        if (runtimes && runtimes->by_kind[kind] && runtimes->by_kind[kind]->binary &&
            runtimes->by_kind[kind]->problem)
            return runtimes->by_kind[kind];
    return NULL;
}

static FrameGap gap(GapReason reason, StackTable *table, const char *subject)
{
    return (FrameGap){reason, stack_table_add_string(table, subject)};
}

FrameGap frame_gap_of(FrameTraits traits, const RuntimeSet *runtimes, enum truncation truncation,
                      StackTable *table, StackId stack)
{
    if (traits.runtime_name)
        return (FrameGap){GAP_NONE};

    /* A stack that is lost in a virtual machine's code may never reach the machine's own. */
    const RuntimeProcess *runtime = traits.runtime     ? runtimes->by_kind[traits.runtime]
                                    : traits.generated ? first_with_problem(runtimes)
                                                       : NULL;
    if (runtime && (runtime->problem || traits.unread))
        return gap(GAP_UNREAD_RUNTIME, table, runtime->language);
    if (!runtime && traits.native_name)
        return (FrameGap){GAP_NONE};
    if (traits.generated)
        return (FrameGap){GAP_GENERATED};
    if (!runtime && traits.stripped)
        return gap(GAP_STRIPPED, table, stripped_binary(table, stack));
    if (truncation)
        return gap(GAP_BROKEN, table, truncation_name(truncation));
    return runtime ? gap(GAP_RUNTIME_ITSELF, table, runtime->language) : (FrameGap){GAP_SYSTEM};
}
