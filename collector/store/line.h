/* A lock that is given in the order in which it was asked for. All zeros is a free one. */
#pragma once

#include <glib.h>

typedef struct {
    GMutex lock;
    GCond moved;
    unsigned entered, left;
} Line;

void line_enter(Line *line);
void line_leave(Line *line);

/* The thread that has it, and those that wait. */
unsigned line_length(Line *line);
