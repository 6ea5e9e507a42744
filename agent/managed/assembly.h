/* One .NET assembly: a PE image with metadata, and perhaps with ReadyToRun code. It borrows its
 * bytes, which are untrusted. An RVA is an address in the image once it is loaded. */
#pragma once

#include "agent/managed/metadata.h"

typedef struct {
    Span bytes;
    Span sections; /* their headers */
    Span debug;    /* the directory's entries */
    Span metadata; /* for metadata_open */
    Span native;   /* the ReadyToRun header and what follows; empty unless the code is for Linux */
    bool is_arm64;
} Assembly;

bool assembly_open(Assembly *assembly, Span bytes);

/* The bytes from an RVA to the end of its section. */
Span assembly_at(const Assembly *assembly, uint32_t rva);

/* 0 if the offset is in no section. */
uint32_t assembly_rva_of(const Assembly *assembly, uint64_t offset);

/* The file name of its portable PDB, and the id that it must have; or NULL. */
const char *assembly_pdb_name(const Assembly *assembly, uint8_t id[PDB_ID_BYTES]);

/* The PDB that is inside it, inflated into memory that the caller must free; or nothing. */
Span assembly_inflate_pdb(const Assembly *assembly);
