/* Stands in for bpf/walker.bpf.h: in place of a program for each stage, one function. */
#pragma once

#include "bpf/ring.bpf.h"
#include "bpf/user_frames.bpf.h"

#define WALKER(name) WalkFunction replay_walk;

void replay_walk(const ReplayThread *thread, const struct process_code *code)
{
    struct walk *walk = this_walk();
    walk->sample.header = thread->header;
    walk->code = *code;
    walk->has_user_stack = true;
    walk->thread_pointer = thread->thread_pointer;
    __builtin_memcpy(walk->registers, thread->registers, sizeof walk->registers);
    add_user_frames(NULL, walk);
    send_record(&walk->sample, sizeof walk->sample + walk->sample.word_count * sizeof(__u64), 0);
}
