/* The executable mappings of a process at one moment. A space never changes, so a sample keeps the
 * one that it was taken in, and a forked child shares its parent's. */
#pragma once

#include <sys/types.h>

#include "agent/process/maps_text.h"
#include "agent/symbols/symbolizer.h"

#define VDSO_PATH "[vdso]"

/* The file behind a mapping, as the kernel described it. */
typedef struct {
    uint64_t device, inode;
    uint64_t start, end; /* of a mapping by which /proc gives the file */
    Binary *binary;      /* owned; NULL until someone has opened the file */
    bool open_tried;
    char path[];
} MappedFile;

typedef struct {
    uint64_t start, end;
    uint64_t offset;  /* of `start` in the file */
    MappedFile *file; /* NULL for generated code */
} Mapping;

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

/* From the text of /proc/PID/maps. `program` is the path of /proc/PID/exe, or NULL. */
AddressSpace *address_space_parse(const char *maps, const char *program, uint64_t *serials);

/* Whether the mapping may be a copy of a file's code in its place, which only /proc can tell. */
bool address_space_may_have_moved(const AddressSpace *space, const MappingReport *report);

/* `space` with a mapping laid over it, as by MAP_FIXED. */
AddressSpace *address_space_with(AddressSpace *space, const MappingReport *report,
                                 uint64_t *serials);

AddressSpace *address_space_ref(AddressSpace *space);
void address_space_unref(AddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressSpace, address_space_unref)

/* NULL if no executable mapping holds the address. */
const Mapping *address_space_find(const AddressSpace *space, uint64_t address);
