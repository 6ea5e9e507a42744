/* The -o flag, and values as people read them. */
#pragma once

#include "cli/frame/args.h"
#include "lib/base/json.h"

typedef enum {
    PRINT_TABLE,
    PRINT_JSON,
    PRINT_CSV,
} PrintFormat;

/* -o table|json|csv, under the heading "Flags". */
extern const FlagGroup output_flags;

PrintFormat print_format(const Args *args);

/* Indented, on standard output. */
void output_json(const json_t *value);

/* One line on standard output, made safe for a terminal. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "5s", "3m", "2h" or "4d", as in kubectl's AGE column. */
char *output_age(int64_t duration);
