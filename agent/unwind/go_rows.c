#include "agent/unwind/go_rows.h"

#define MAX_FRAME_SIZE (1 << 30)

/* The first two run the scheduler on the thread's own stack. The goroutine that they leave may
 * already be running elsewhere, so Go ends its own stacks there too. The rest are flagged as top
 * frames since Go 1.17. */
static const char *const STACK_ROOTS[] = {
    "mcall", "morestack", "goexit", "mstart", "rt0_go", "sigtramp", NULL,
};

/* Flagged as writing SP since Go 1.17. */
static const char *const STACK_SWITCHES[] = {
    "systemstack", "asmcgocall", "nanotime", "nanotime1", "walltime", "walltime1", NULL,
};

static bool is_runtime_function(const GoFunction *function, const char *const *names)
{
    static const char prefix[] = "runtime.";
    return g_str_has_prefix(function->name, prefix) &&
           g_strv_contains(names, function->name + strlen(prefix));
}

static bool has_frame(const GoTable *table, const GoFunction *function)
{
    GoValues sizes = go_values(table, function, function->frame_sizes);
    while (go_values_next(&sizes))
        if (sizes.value > 0)
            return true;
    return false;
}

void go_rows_write(RowWriter *writer, const Architecture *architecture, const GoTable *table,
                   const GoFunction *function)
{
    if ((function->flags & GO_FLAG_TOP_FRAME) || is_runtime_function(function, STACK_ROOTS)) {
        row_writer_add(writer, function->entry, (struct unwind_rule){.kind = UNWIND_END});
        return;
    }

    bool switches_stack =
        (function->flags & GO_FLAG_WRITES_SP) ||
        (table->layout < GO_1_18 && is_runtime_function(function, STACK_SWITCHES));
    /* With no frame of its own, the frame pointer is the caller's and still leads back, unless an
     * old release on x86-64 has borrowed it. */
    bool frameless = switches_stack && !has_frame(table, function);
    bool borrowed = frameless && table->layout == GO_1_2 && !architecture->has_link_register;
    row_writer_add(writer, function->entry,
                   (struct unwind_rule){.kind = borrowed ? UNWIND_GO_SWITCH : UNWIND_NO_INFO});
    if (frameless)
        return;

    GoValues sizes = go_values(table, function, function->frame_sizes);
    for (bool linked = false; go_values_next(&sizes) && sizes.start < function->end;) {
        bool valid = sizes.value >= 0 && sizes.value < MAX_FRAME_SIZE;
        uint64_t start = sizes.start;
        if (switches_stack && valid && sizes.value && !linked) { /* FP is still the caller's */
            row_writer_add(writer, start, architecture->go_rule(sizes.value, false));
            start += architecture->go_link_bytes;
            linked = true;
            if (start >= sizes.end)
                continue;
        }
        struct unwind_rule rule = valid ? architecture->go_rule(sizes.value, switches_stack)
                                        : (struct unwind_rule){.kind = UNWIND_NO_INFO};
        if (rule.kind == UNWIND_FP && architecture->cgo_replaces_fp &&
            g_str_equal(function->name, "runtime.asmcgocall"))
            rule.kind = UNWIND_GO_TO_C;
        row_writer_add(writer, start, rule);

        GoValues next = sizes;
        uint64_t unlinked = sizes.end - architecture->go_unlink_bytes;
        if (rule.kind == UNWIND_FP && start < unlinked && unlinked < sizes.end &&
            go_values_next(&next) && !next.value)
            row_writer_add(writer, unlinked, architecture->go_rule(sizes.value, false));
    }
}
