/* The symbols by which Node.js is recognised and read. Those that start with v8dbg_ are V8's
 * post-mortem metadata: each is an int. */
#pragma once

#define NODE_EXPORTS(X)                                                                            \
    X(node_module_register)                                                                        \
    X(_ZN2v88internal7Version6major_E)                                                             \
    X(_ZN2v88internal7Version6minor_E)                                                             \
    X(v8dbg_TaggedSize)                                                                            \
    X(v8dbg_CodeKindBaseline)                                                                      \
    X(v8dbg_DeoptimizationDataInliningPositionsIndex)                                              \
    X(v8dbg_DeoptimizationDataLiteralArrayIndex)                                                   \
    X(v8dbg_DeoptimizationDataOptimizationIdIndex)                                                 \
    X(v8dbg_class_BytecodeArray__data__uintptr_t)                                                  \
    X(v8dbg_class_InstructionStream__instruction_start__uintptr_t)                                 \
    X(v8dbg_class_JSFunction__shared__SharedFunctionInfo)                                          \
    X(v8dbg_class_SharedFunctionInfo__flags__int)                                                  \
    X(v8dbg_frametype_IrregexpFrame)                                                               \
    X(v8dbg_frametype_JsToWasmFrame)                                                               \
    X(v8dbg_frametype_WasmFrame)                                                                   \
    X(v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE)                                               \
    X(v8dbg_type_Code__CODE_TYPE)                                                                  \
    X(v8dbg_type_DebugInfo__DEBUG_INFO_TYPE)                                                       \
    X(v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE)                                           \
    X(v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE)                                                       \
    X(v8dbg_type_Script__SCRIPT_TYPE)                                                              \
    X(v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE)
