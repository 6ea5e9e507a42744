/* The frames of one address after another, as a parser child sends them. */
#pragma once

#include "agent/elf/cursor.h"
#include "agent/elf/source_frame.h"
#include "lib/profile/stack_table.h"

/* Longer names and paths are cut. */
#define MAX_NAME_BYTES 1024

/* Appends the chain, demangled. An empty one stands for an address with no name. */
void frame_codec_write(GByteArray *out, const SourceChain *chain);

/* Reads one chain into `table`, as a stack. `unnamed` is the frame for an empty chain, and gives
 * the others their kind, binary and build id. Check the cursor afterwards. */
StackId frame_codec_read(Cursor *cursor, StackTable *table, Frame unnamed, Reach *reach);
