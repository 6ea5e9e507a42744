/* A *sheet* has the frames for every position in one piece of code: a tree of inlined calls and
 * lines, and which of its nodes holds from where. It is one block with no pointers, so that it can
 * be cached and outlast the code. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/profile/stack_table.h"

#define SHEET_MAX_DEPTH 64

typedef struct CodeSheet CodeSheet;
typedef struct SheetDraft SheetDraft;

/* The caller of the outermost function. */
#define SHEET_ROOT 0

SheetDraft *sheet_draft_new(void);
void sheet_draft_free(SheetDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SheetDraft, sheet_draft_free)

/* Functions are numbered from 0, which is the code's own. */
uint32_t sheet_add_function(SheetDraft *draft, const char *name, const char *file,
                            uint32_t start_line);

/* The node for a line of a function that `caller` calls. A line of 0 is unknown. */
uint32_t sheet_node(SheetDraft *draft, uint32_t caller, uint32_t function, uint32_t line);

/* For what lies between two nodes: the calls that they share, at the line of the second. */
uint32_t sheet_shared_node(SheetDraft *draft, uint32_t first, uint32_t second);

/* Positions must not go down. */
void sheet_add_span(SheetDraft *draft, uint32_t position, uint32_t node);

/* The bytes of the sheet. It needs a function. */
GByteArray *sheet_draft_finish(const SheetDraft *draft);

/* Pushes the frames at a position, outermost first. */
StackId code_sheet_push(const CodeSheet *sheet, uint32_t position, StackTable *table,
                        StackId caller);
