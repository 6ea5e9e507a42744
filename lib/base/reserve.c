#include "lib/base/reserve.h"

static _Thread_local MemoryGate own_gate;

bool memory_reserve(size_t more, GError **error)
{
    return !own_gate.reserve || own_gate.reserve(own_gate.data, more, error);
}

MemoryGate memory_swap_gate(MemoryGate gate)
{
    MemoryGate before = own_gate;
    own_gate = gate;
    return before;
}
