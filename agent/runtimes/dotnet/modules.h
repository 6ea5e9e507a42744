/* The files of a process's modules, kept while their methods may be sampled. */
#pragma once

#include "agent/runtimes/dotnet/clr.h"
#include "agent/runtimes/dotnet/module_file.h"

#define MAX_NODE_MODULES 8192

/* A module that can be unloaded leaves its address to others, but not its allocator's number. */
typedef struct {
    uint64_t address;
    uint64_t number; /* 0 for one that stays */
} ModuleKey;

GHashTable *modules_new(void);

/* The key of the module at `address` now. */
ModuleKey modules_key(Clr *clr, uint64_t address, bool may_be_unloaded);

/* Lent until the next call. NULL if it cannot be had at present. */
const ModuleFile *modules_find(const RuntimeProcess *process, ModuleKey key);

/* Lets go of those that can be unloaded, and have not been asked for lately. */
void modules_sweep(Clr *clr);
