/* Reads a new binary's headers, and finds its debug files. */
#pragma once

#include "agent/symbols/binary.h"

/* Takes over `root_fd`. */
void inspect_job_start(Binary *binary, int root_fd);
