/* Reads the names and lines of a JVM's methods. */
#pragma once

#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/hotspot/vm_structs.h"

typedef struct {
    JvmDescription description;
    ProcessMemory memory;
    FrameCache *cache; /* borrowed */
    uint64_t serial;   /* tells this JVM's entries there */
} Jvm;

/* Lent by the cache. A class's, a method's and a file's name are cut at HOTSPOT_TEXT_BYTES. */
typedef struct JavaMethod JavaMethod;

/* The method that BPF saw at `address` and gave `tag`, or NULL if that one cannot be had. */
const JavaMethod *java_method_find(Jvm *jvm, uint64_t address, uint32_t tag);

/* Whichever method is at `address` now, or NULL. The caller must prove that it is the right one. */
const JavaMethod *java_method_at(Jvm *jvm, uint64_t address);

const char *java_method_name(const JavaMethod *method);
const char *java_method_file(const JavaMethod *method);

/* 0 if there is none. */
uint32_t java_method_line(const JavaMethod *method, uint32_t bytecode);
