/* Turns the words of a HotSpot frame into methods and lines, from the JVM's memory. */
#pragma once

#include "agent/runtimes/hotspot/frame_cache.h"
#include "agent/runtimes/hotspot/vm_structs.h"

#define JAVA_NAME_BYTES 1024 /* of a class, a method or a file; the rest is cut */

typedef struct {
    JvmDescription description;
    JvmMemory memory;
    FrameCache *cache; /* borrowed */
    uint64_t serial;   /* tells this JVM's entries there */
} Jvm;

/* The frames of one physical frame, outermost first. Each is a name, a file and a line, which all
 * end in NUL, and an empty name ends the list. It is empty if the method has gone, and NULL while
 * the budget for reading is spent. It lasts until the next call. */
const char *java_frames_find(Jvm *jvm, uint64_t word, uint64_t detail);

StackId java_frames_push(const char *frames, StackTable *table, StackId caller);
