/* The made-up stacks of one revision of a service. No two revisions share a function. */
#pragma once

#include "lib/profile/stack_table.h"

#define PROGRAM_STACKS 4096

typedef struct {
    int service, revision;
    StackId stacks[2 * PROGRAM_STACKS]; /* a binary tree of callers; 0 until first drawn */
    uint32_t novel;
} Program;

/* A few stacks are drawn most of the time. A novel one has never been drawn before. */
StackId program_draw(Program *program, StackTable *table, GRand *random, bool novel);

/* Call before drawing on another table. */
void program_forget(Program *program);
