/* What the views of a profile share: flags, headings and cells. */
#pragma once

#include "cli/frame/output.h"
#include "cli/frame/table.h"
#include "lib/profile/call_tree.h"

#define DEFAULT_ROWS 25

extern const FlagGroup limit_flags; /* --limit */
extern const FlagGroup by_flags;    /* --by function|line */
extern const FlagGroup sort_flags;  /* --sort self|total */
extern const FlagGroup shape_flags; /* --inverted, --callers, --callees */

/* --limit, where 0 is all. Without it a table has `rows` rows, and JSON and CSV have all. */
unsigned view_limit(const Args *args, unsigned rows);

/* How many of `count` rows a limit leaves. */
unsigned view_shown(unsigned count, unsigned limit);

/* Says that rows were left out, if they were. */
void view_print_more(unsigned count, unsigned shown);

Granularity view_granularity(const Args *args);

/* From --by and the shape flags. --callers and --callees take a function's name, or a part that
 * only one has; `*function` gets the whole name, which `options` borrows. */
bool view_tree_options(const Args *args, const Profile *profile, TreeOptions *options,
                       char **function, GError **error);

/* The whole name of the one function of `profile` that `part` names. */
char *view_find_function(const Profile *profile, const char *part, GError **error);

/* "cpu of SUBJECT: 12.3s (0.35 cores per instance)" */
char *view_heading(const Profile *profile, const char *subject);

/* The name as tables show it: with its line, if by line, and marked if it is the kernel's. */
char *view_site_text(const Site *site);

/* Two cells: the value as people read it, and its share of `total`. */
void view_value_cells(Table *table, double value, double total, const char *unit);

/* A label's value, or "(none)". */
void view_label_cell(Table *table, const char *value);

/* A cell with all of the value's digits, for CSV. */
void view_exact_cell(Table *table, int64_t value, const char *unit);

/* Whether `label`, the value of `flag`, can be a label's name. */
bool view_check_label(const char *flag, const char *label, GError **error);

/* Warns if grouping by `label` gave no group with a "value": the name is probably wrong. */
void view_warn_if_unlabelled(const json_t *groups, const char *label);
