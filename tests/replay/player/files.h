/* The binaries of a case. One with a "source" path or an "image" is parsed as the agent would parse
 * it. Of any other, the case has only what a walk needed: "segments", "exports", "rows" and
 * "names".
 */
#pragma once

#include "agent/sampler/code_map.h"
#include "lib/base/json.h"

Symbolizer *files_start(void);
void files_stop(void);

/* Until the symbolizer has answered all that it was asked. */
void files_wait(void);

/* Call for each case. Returns a new object, which gets the "modules" that a live process's walk
 * opens. Those are files that need not be mapped as code. */
json_t *files_begin(const json_t *saved);

/* Gives each file of the space the Binary that `files` describes under its path. */
void files_open(const json_t *files, AddressSpace *space);

/* Call once the space is in the code map. */
void files_load_tables(Binaries *binaries, CodeMap *code_map);

/* A new object like `files`, with what has been needed of those that were parsed. */
json_t *files_derive(const Binaries *binaries);

void files_close(void);
