#pragma once

#include <stdint.h>

/* An executable load segment: the byte at `offset` in the file has the ELF address `address`. */
typedef struct {
    uint64_t offset, address, size;
} LoadSegment;
