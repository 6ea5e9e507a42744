/* A lock that is given in the order in which it was asked for. All zeros is a free one. */
#pragma once

#include <glib.h>

typedef struct {
    GMutex lock;
    GCond moved;
    unsigned entered, left;
} Line;

/* Returns the line, so that g_autoptr can leave it. */
Line *line_enter(Line *line);
void line_leave(Line *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Line, line_leave)

/* The thread that has it, and those that wait. */
unsigned line_length(Line *line);
