/* The precompiled code of an assembly. A method's code is one function for its body, and after
 * that one for each of its exception handlers. */
#pragma once

#include "agent/managed/assembly.h"

typedef struct {
    uint32_t rva, length;
    Span unwind_info; /* and whatever follows that */
} NativeFunction;

/* They are in the order of their addresses. */
Span ready_to_run_functions(const Assembly *assembly);
uint32_t ready_to_run_function_count(const Assembly *assembly, Span functions);
NativeFunction ready_to_run_function(const Assembly *assembly, Span functions, uint32_t index);

/* Knows the method of each function. It borrows the assembly. */
typedef struct NativeMethods NativeMethods;

NativeMethods *native_methods_new(const Assembly *assembly, const Metadata *metadata);
void native_methods_free(NativeMethods *methods);

typedef struct {
    uint32_t row; /* of the method; 0 if it is not known, or is another assembly's */
    uint32_t il_offset;
    bool has_il_offset;
} MethodPlace;

MethodPlace native_methods_find(const NativeMethods *methods, uint32_t rva);
