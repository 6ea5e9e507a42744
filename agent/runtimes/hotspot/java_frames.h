/* Turns the words of a HotSpot frame into methods and lines, from the JVM's memory. */
#pragma once

#include "agent/runtimes/hotspot/java_methods.h"

/* The frames of one physical frame, outermost first. Each is a name, a file and a line, which all
 * end in NUL, and an empty name ends the list. It is empty if the code has gone for good, and NULL
 * if a later call may yet read it. It lasts until the next call. */
const char *java_frames_find(Jvm *jvm, uint64_t word, uint64_t detail);

StackId java_frames_push(const char *frames, StackTable *table, StackId caller);
