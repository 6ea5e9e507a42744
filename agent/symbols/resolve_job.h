/* Fills the name cache with the frames of the offsets that a binary was asked for. */
#pragma once

#include "agent/symbols/binary.h"
#include "lib/profile/stack_table.h"

void resolve_job_start_next(Binary *binary);

/* Has the children drop what they keep of the binary. */
void resolve_job_forget(Binary *binary);

/* What all of the binary's frames have in common. */
Frame binary_unnamed_frame(const Binary *binary, StackTable *table);
