/* Inspects a binary, and finds its separate debug files where gdb would, but only inside the
 * container's root. Runs in a lane. */
#pragma once

#include "agent/symbols/parser.h"

/* The debug information that was found for a binary. */
typedef struct {
    int debug_fd, shared_debug_fd; /* the caller's to close; -1 for none */
    bool has_dwarf;                /* in the debug file if there is one, else in the binary */
    bool saw_mismatch;             /* a file in the right place was from another build */
} DebugFiles;

#define NO_DEBUG_FILES ((DebugFiles){-1, -1})

void debug_files_close(DebugFiles *files);

/* The summary is safe to use whatever the child sent, and is all zeros if it sent none. */
SymbolProblem debug_files_inspect(Parser *parser, int fd, ElfSummary *summary);

/* Searches by build id, then by .gnu_debuglink beside `path`, which is inside `root_fd`. */
DebugFiles debug_files_search(Parser *parser, int root_fd, const char *path,
                              const ElfSummary *binary);
