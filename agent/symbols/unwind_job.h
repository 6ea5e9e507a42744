/* Builds an inspected binary's unwind table. */
#pragma once

#include "agent/symbols/binary.h"

void unwind_job_start(Binary *binary);
