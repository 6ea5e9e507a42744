/* How work asks for memory before it takes it. A program that has a budget puts a gate on each
 * thread that does such work; on any other thread there is always room.
 *
 * A refusal lasts until the work ends. So code that has no way to fail may stop early and return
 * less, as whoever runs the work asks once more before the result goes anywhere. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Asks for `more` bytes on top of what this thread's work holds now. Ask before a step of known
 * size, and for 0 as often as a loop likes: what it has taken so far is measured. It may wait a few
 * seconds. Pass the error on unchanged, as the work may be run again when there is more room. */
bool memory_reserve(size_t more, GError **error);

/* For a loop of quick rounds: the same for 0 bytes, in every 64th. */
static inline bool memory_check(size_t round, GError **error)
{
    return round % 64 || memory_reserve(0, error);
}

typedef struct {
    bool (*reserve)(void *data, size_t more, GError **error);
    void *data;
} MemoryGate;

/* For this thread. Returns the one before; all zeros is none. */
MemoryGate memory_swap_gate(MemoryGate gate);
