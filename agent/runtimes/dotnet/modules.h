/* The files of the node's modules, kept while their methods may be sampled. */
#pragma once

#include "agent/runtimes/dotnet/clr.h"
#include "agent/runtimes/dotnet/module_file.h"

#define MAX_NODE_MODULES 8192

/* A module that can be unloaded leaves its address to others, but not its allocator's number. */
typedef struct {
    uint64_t owner; /* its process's serial */
    uint64_t address;
    uint64_t number; /* 0 for one that stays */
} ModuleKey;

GHashTable *modules_new(void);

/* The key of the module at `address` now. */
ModuleKey modules_key(Clr *clr, uint64_t address, bool may_be_unloaded);

/* Lent until the next call. NULL if it cannot be had at present. */
const ModuleFile *modules_find(const RuntimeProcess *process, ModuleKey key);

/* Lets go of those that have not been asked for lately, in every process. */
void modules_sweep(Clrs *node);

void modules_forget(const Clr *clr);
