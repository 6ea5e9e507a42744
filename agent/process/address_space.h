/* The executable mappings of a process at one moment. A space never changes, so a sample keeps the
 * one that it was taken in, and a forked child shares its parent's. */
#pragma once

#include <sys/types.h>

#include "agent/symbols/symbolizer.h"

#define VDSO_PATH "[vdso]"

/* The file behind a mapping, as the kernel described it. */
typedef struct {
    uint64_t device, inode;
    Binary *binary; /* owned; NULL until someone has opened the file */
    bool open_tried;
    char path[];
} MappedFile;

typedef struct {
    uint64_t start, end;
    uint64_t offset;  /* of `start` in the file */
    MappedFile *file; /* NULL for generated code */
} Mapping;

/* A mapping as /proc and perf events give it. */
typedef struct {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path;
} MappingReport;

typedef struct {
    uint64_t serial;       /* differs between spaces */
    uint64_t files_serial; /* differs between spaces, unless only generated code has changed */
    unsigned queued;       /* samples that keep it; the queue counts them */
    uint32_t queued_by;    /* the target of the first of them */
    unsigned count;
    Mapping mappings[]; /* sorted, and disjoint */
} AddressSpace;

/* Each function that makes a space takes its serial from the counter `serials`. */
AddressSpace *address_space_new(uint64_t *serials);

/* From the text of /proc/PID/maps. */
AddressSpace *address_space_parse(const char *maps, uint64_t *serials);

/* `space` with a mapping laid over it, as by MAP_FIXED. */
AddressSpace *address_space_with(AddressSpace *space, const MappingReport *report,
                                 uint64_t *serials);

AddressSpace *address_space_ref(AddressSpace *space);
void address_space_unref(AddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpace, address_space_unref)

/* NULL if no executable mapping holds the address. */
const Mapping *address_space_find(const AddressSpace *space, uint64_t address);
