/* What is known of a file that the symbolizer has opened. symbolizer.h opens and releases it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/elf/exports.h"
#include "agent/elf/load_segment.h"

/* One file, however many processes map it. It stays readable after it is deleted. */
typedef struct Binary Binary;

/* Whether `fd` is the very file that the binary was opened from, and unchanged. */
bool binary_is_file(const Binary *binary, int fd);

Binary *binary_ref(Binary *binary);

/* Until it has been inspected, a binary has no segments and its build id is "". */
const char *binary_build_id(const Binary *binary); /* in hex */
const LoadSegment *binary_segments(const Binary *binary, size_t *count);
Export binary_export(const Binary *binary, ExportName name);
