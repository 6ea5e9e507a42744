/* Finds the tables that the names of C functions and classes come from, in a running CRuby. */
#pragma once

#include "agent/runtimes/ruby/ruby_image.h"

/* Sets `symbols`, and what the version's kind of class needs: `shapes`, `name_id` and `object_id`.
 * False, with `symbols` left alone, until the interpreter has made them all. */
bool ruby_tables_find(const RubyImage *image, ProcessMemory *memory, const RuntimeProcess *process,
                      struct ruby_process *settings);
