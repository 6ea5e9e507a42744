/* Finds what a stripped CRuby has no symbols for, in the image that a process has loaded. */
#pragma once

#include "agent/runtimes/common/process_memory.h"
#include "agent/runtimes/common/runtime.h"
#include "bpf/ruby.h"

typedef struct {
    uint64_t data_start, data_end; /* the variables that have initial values */
    uint64_t function_index;       /* .eh_frame_hdr */
} RubyImage;

/* What cannot be found is 0, here and below. */
RubyImage ruby_image_read(ProcessMemory *memory, const RuntimeProcess *process);

/* Sets `run_start`, `run_size` and the heap's offsets, from the code of exported functions. */
void ruby_image_study_code(const RubyImage *image, ProcessMemory *memory,
                           const RuntimeProcess *process, struct ruby_process *settings);
