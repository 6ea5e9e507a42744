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

/* On standard output: indented, or as one line. */
void output_json(const json_t *value);
void output_json_line(const json_t *value);

/* One line on standard output, made safe for a terminal. */
void output_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "5s", "3m", "2h" or "4d", as in kubectl's AGE column. */
char *output_age(int64_t duration);

/* An RFC 3339 time, in this machine's zone and in the format of g_date_time_format. */
char *output_local_time(const char *time, const char *format);
