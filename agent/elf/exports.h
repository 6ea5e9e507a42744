/* The exported symbols by which language runtimes are recognised and read. They are looked up in
 * .dynsym when a binary is inspected, so stripping does not hide them. A static program needs its
 * .symtab. */
#pragma once

#include <stdint.h>

#define EXPORT_NAMES(X)                                                                            \
    X(gHotSpotVMStructs)                                                                           \
    X(gHotSpotVMStructEntryArrayStride)                                                            \
    X(gHotSpotVMStructEntryTypeNameOffset)                                                         \
    X(gHotSpotVMStructEntryFieldNameOffset)                                                        \
    X(gHotSpotVMStructEntryOffsetOffset)                                                           \
    X(gHotSpotVMStructEntryAddressOffset)                                                          \
    X(gHotSpotVMTypes)                                                                             \
    X(gHotSpotVMTypeEntryArrayStride)                                                              \
    X(gHotSpotVMTypeEntryTypeNameOffset)                                                           \
    X(gHotSpotVMTypeEntrySizeOffset)                                                               \
    X(node_module_register)                                                                        \
    X(Py_GetVersion)                                                                               \
    X(Py_Version)                                                                                  \
    X(Py_NewRef)                                                                                   \
    X(PyCMethod_New)                                                                               \
    X(PyCode_Type)                                                                                 \
    X(_PyRuntime)                                                                                  \
    X(_PyEval_EvalFrameDefault)                                                                    \
    X(PyCode_NewWithPosOnlyArgs)                                                                   \
    X(_Py_ForgetReference)

#define EXPORT_ENUMERATOR(name) EXPORT_##name,
typedef enum {
    EXPORT_NAMES(EXPORT_ENUMERATOR) EXPORT_COUNT
} ExportName;

/* All zeros if the binary does not define the symbol. */
typedef struct {
    uint64_t address, size;
    uint64_t value; /* its first eight bytes in the file */
} Export;
