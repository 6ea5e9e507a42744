/* A symbolizer's settings and callbacks. */
#pragma once

#include "agent/symbols/binary.h"
#include "bpf/unwind_rule.h"

typedef struct {
    const char *debuginfod_urls; /* separated by spaces; NULL for no downloads */
    unsigned time_limit_ms;      /* for one request to a child; 0 for the default */

    /* Both may be NULL. They run inside symbolizer_dispatch, and may call any function of
     * symbolizer.h other than that one and symbolizer_free. */

    /* The binary's segments and build id are now known. A file that is not ELF has neither. */
    void (*on_inspected)(Binary *binary, void *data);
    /* Answers binary_request_unwind_table. The arrays last only for the call, and are empty if no
     * table could be built. Rows are checked to ascend and to name a rule. */
    void (*on_unwind_table)(Binary *binary, const struct unwind_row *rows, size_t row_count,
                            const struct unwind_rule *rules, size_t rule_count, void *data);
    void *data;
} SymbolizerOptions;
