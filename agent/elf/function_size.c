#include "agent/elf/function_size.h"

#include <elf.h>

#include "agent/elf/instruction.h"

/* A jump that goes farther is taken to be a tail call. */
#define MAX_LOCAL_JUMP 256

uint64_t function_size_of_code(unsigned machine, Span code)
{
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return code.size;
    uint64_t offset = 0, farthest = 0;
    for (bool goes_on = true; (goes_on || offset <= farthest) && offset < code.size;) {
        FrameShape ignored = {0};
        Instruction instruction =
            (machine == EM_X86_64 ? instruction_step_x86_64 : instruction_step_arm64)(
                span_from(code, offset), offset, &ignored);
        Flow flow = instruction.flow;
        bool is_local = flow == FLOW_BRANCH ||
                        (flow == FLOW_JUMP && instruction.target - offset < MAX_LOCAL_JUMP);
        if (is_local && instruction.target > farthest && instruction.target < code.size)
            farthest = instruction.target;
        goes_on = flow_continues(flow) || flow == FLOW_CALL;
        offset += instruction.size;
    }
    return offset;
}
