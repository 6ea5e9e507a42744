/* What `check` and `why` found: one line for each step, and a fix where something is wrong. */
#pragma once

#include "cli/frame/args.h"

typedef enum {
    VERDICT_OK,
    VERDICT_WARN, /* it works less well, or could not be checked */
    VERDICT_FAIL,
} Verdict;

typedef struct Checklist Checklist;

Checklist *checklist_new(void);
void checklist_free(Checklist *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checklist, checklist_free)

/* Returns whether to go on: false for VERDICT_FAIL. */
bool checklist_add(Checklist *list, Verdict verdict, const char *step, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Gives the last line its fix. Returns the same as checklist_add did for that line. */
bool checklist_fix(Checklist *list, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the list as -o says, and returns the exit status. */
int checklist_print(const Checklist *list, const Args *args);
