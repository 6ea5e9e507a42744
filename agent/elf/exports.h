/* The exported symbols by which language runtimes are recognised and read. They are looked up in
 * .dynsym when a binary is inspected, so stripping does not hide them. A static program needs its
 * .symtab. */
#pragma once

#include <stdint.h>

#include "agent/elf/exports/dotnet.h"
#include "agent/elf/exports/hotspot.h"
#include "agent/elf/exports/node.h"
#include "agent/elf/exports/php.h"
#include "agent/elf/exports/python.h"
#include "agent/elf/exports/ruby.h"

#define EXPORT_NAMES(X)                                                                            \
    DOTNET_EXPORTS(X)                                                                              \
    HOTSPOT_EXPORTS(X) NODE_EXPORTS(X) PHP_EXPORTS(X) PYTHON_EXPORTS(X) RUBY_EXPORTS(X)

#define EXPORT_ENUMERATOR(name) EXPORT_##name,
typedef enum {
    EXPORT_NAMES(EXPORT_ENUMERATOR) EXPORT_COUNT
} ExportName;

/* All zeros if the binary does not define the symbol. */
typedef struct {
    uint64_t address, size;
    uint64_t value; /* its first eight bytes in the file */
} Export;
