/* Tells folded stacks from other text. They have no header, and "Error 502" has the form of one,
 * so the whole text is judged before any line is believed. */
#pragma once

#include "lib/formats/counts.h"

typedef enum {
    LINE_IGNORED, /* empty, or a comment */
    LINE_OTHER,   /* no stack: it lacks a count, or reads as prose, a log or a table */
    LINE_UNSURE,  /* a stack among stacks, but no sign of them: "VM Thread 3" */
    LINE_NAME,    /* one frame that looks like a function: "main 3" */
    LINE_STACK,   /* frames between semicolons */
} LineKind;

typedef struct {
    LineKind kind;
    Span stack;
    Count counts[2];
} FoldedLine;

/* `columns` is how many counts end the line: 0, 1 or 2. With none, the first count is 1. */
FoldedLine folded_line_parse(Span line, unsigned columns);

typedef struct {
    bool is_folded;
    const char *foreign; /* what it is instead, as foreign_text says it, or NULL */
    unsigned columns;
    size_t stacks; /* lines of the kind LINE_STACK */
    size_t others, first_other;
} FoldedSurvey;

/* Without `counted`, each line is one sample. */
FoldedSurvey folded_survey(Span text, bool counted);
