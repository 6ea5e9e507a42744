#include "tests/bench/churn/program.h"

#define FUNCTIONS 1500
#define FRAMES_FOR_EACH_BRANCH 2

static StackId stack_at(Program *program, StackTable *table, unsigned place)
{
    if (!place || program->stacks[place])
        return program->stacks[place];
    StackId stack = stack_at(program, table, place / 2);
    for (unsigned i = 0; i < FRAMES_FOR_EACH_BRANCH; i++) {
        char name[96];
        g_snprintf(name, sizeof name, "example.com/service%d/v%d/internal.(*Handler).Step%u",
                   program->service, program->revision, (place * 7 + i * 613) % FUNCTIONS);
        stack =
            stack_table_push(table, stack, stack_table_add_named_frame(table, name, FRAME_NATIVE));
    }
    return program->stacks[place] = stack;
}

StackId program_draw(Program *program, StackTable *table, GRand *random, bool novel)
{
    double skew = g_rand_double(random);
    unsigned leaf = (unsigned)(skew * skew * skew * skew * PROGRAM_STACKS);
    StackId stack = stack_at(program, table, PROGRAM_STACKS + leaf);
    if (!novel)
        return stack;
    StackNode node = stack_table_stacks(table)[stack];
    Frame frame = stack_table_frames(table)[node.frame];
    frame.line = ++program->novel;
    return stack_table_push(table, node.caller, stack_table_add_frame(table, frame));
}

void program_forget(Program *program)
{
    memset(program->stacks, 0, sizeof program->stacks);
}
