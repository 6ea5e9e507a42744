/* V8's post-mortem metadata gives most numbers. A row has what that lacks in some version, or names
 * differently from one to the next. */
#include "agent/runtimes/node/v8_versions.h"

#define METADATA(name) read_int(binary, EXPORT_v8dbg_##name, &complete)

#define SINCE_13                                                                                   \
    .shared_name = 24, .shared_script = 40, .scope_flags = 8, .scope_range = 32,                   \
    .scope_locals = 48, .module_scope = 5, .code_data = 8, .code_table = 16, .code_start = 40,     \
    .code_flags = 52, .code_size = 56, .shared_is_wrapped = true

static const V8Layout VERSIONS[] = {
    /* Node.js 20 */
    {
        11,
        3,
        {.shared_name = 16,
         .shared_script = 32,
         .scope_flags = 12,
         .scope_locals = 32,
         .code_data = 16,
         .code_table = 24,
         .code_start = 40,
         .code_flags = 48,
         .code_size = 56},
        .bytecode_table = 32,
        .bytecode_sizes = "111112345562121111124422232221112333422442443443334445453333333333333333"
                          "333333332222111222455456534555644553333333322221541241434233331114222222"
                          "222222222222222242335211112112454412211111111111111111",
        .bytecode_widened =
            "000001234231010000013311121110000222311331331332223333332222222222222222"
            "222222221111000111344345423442322442222222211110220120222122220003111111"
            "111111111111111131224100001001343301100000000000000000",
    },
    /* Node.js 22 */
    {
        12,
        4,
        {.shared_name = 16,
         .shared_script = 32,
         .scope_flags = 12,
         .scope_locals = 32,
         .module_scope = 3,
         .code_data = 8,
         .code_table = 16,
         .code_start = 40,
         .code_flags = 48,
         .code_size = 52},
        .bytecode_table = 24,
        .operand_counts = "5333213432103311111111111111111101111121",
        .bytecode_sizes = "111112345562121111124422232221112333424224424434435334445453333333333333"
                          "333333333332222111222455456534555644553333333331222115412414342333311142"
                          "22222222222222222222242335211112112454412211111111111111111",
        .bytecode_widened =
            "000001234231010000013311121110000222313113313313324223333332222222222222"
            "222222222221111000111344345423442322442222222220111002201202221222200031"
            "11111111111111111111131224100001001343301100000000000000000",
    },
    /* Node.js 24 */
    {
        13,
        6,
        {SINCE_13},
        .bytecode_table = 24,
        .safepoint_count = 4,
        .operand_counts = "643321343331003311101111111111111111101111121",
        .bytecode_sizes = "111112345562121111124442222322211123334242244424443443533444545333333333"
                          "333333333333333222211222245545653455564455333333333122211541241434233331"
                          "1142222222222422222222222244235211112112454412211111111111111111",
        .bytecode_widened =
            "000001234231010000013331111211100002223131133313331332422333333222222222"
            "222222222222222111100111134434542344232244222222222011100220120222122220"
            "0031111111111311111111111133124100001001343301100000000000000000",
    },
    /* Node.js 25 */
    {
        14,
        1,
        {SINCE_13},
        .bytecode_table = 24,
        .flags_in_offsets = true,
        .safepoint_count = 4,
        .bytecode_sizes = "111112345562121111124442222322211123334242244424443443533444545233333333"
                          "333343333333333332222112222455456534555644553333333331222115412414342333"
                          "33111422222222224222222222222442352411112112454412211111111111111111",
        .bytecode_widened =
            "000001234231010000013331111211100002223131133313331332422333333122222222"
            "222222222222222221111001111344345423442322442222222220111002201202221222"
            "22000311111111113111111111111331241300001001343301100000000000000000",
    },
    /* Node.js 26 */
    {
        14,
        6,
        {SINCE_13},
        .bytecode_table = 24,
        .flags_in_offsets = true,
        .safepoint_count = 4,
        .bytecode_sizes = "111112345562121111124442222322211123334242244424443443533444545333333333"
                          "333343333333333332222112222455456534555644553444444331222115412414342333"
                          "33111422222222224222222222222442352511112112454412211111111111111111",
        .bytecode_widened =
            "000001234231010000013331111211100002223131133313331332422333333222222222"
            "222222222222222221111001111344345423442322442111111220111002201202221222"
            "22000311111111113111111111111331241400001001343301000000000000000000",
    },
};

static uint32_t read_int(const Binary *binary, ExportName name, bool *complete)
{
    Export symbol = binary_export(binary, name);
    *complete &= symbol.address != 0;
    return (uint32_t)symbol.value;
}

static bool add_metadata(const Binary *binary, V8Layout *layout)
{
    bool complete = true;
    struct node_layout *kernel = &layout->kernel;
    layout->code_type = METADATA(type_Code__CODE_TYPE);
    layout->interpreter_data_type = METADATA(type_InterpreterData__INTERPRETER_DATA_TYPE);
    kernel->shared_type = METADATA(type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE);
    kernel->scope_type = METADATA(type_ScopeInfo__SCOPE_INFO_TYPE);
    kernel->script_type = METADATA(type_Script__SCRIPT_TYPE);
    kernel->debug_info_type = METADATA(type_DebugInfo__DEBUG_INFO_TYPE);
    kernel->bytecode_type = METADATA(type_BytecodeArray__BYTECODE_ARRAY_TYPE);
    kernel->function_shared = METADATA(class_JSFunction__shared__SharedFunctionInfo);
    kernel->shared_flags = METADATA(class_SharedFunctionInfo__flags__int);
    kernel->bytecode_start = METADATA(class_BytecodeArray__data__uintptr_t);
    kernel->stream_header = METADATA(class_InstructionStream__instruction_start__uintptr_t);
    kernel->baseline_kind = METADATA(CodeKindBaseline);
    kernel->data_literals = METADATA(DeoptimizationDataLiteralArrayIndex);
    kernel->data_id = METADATA(DeoptimizationDataOptimizationIdIndex);
    kernel->data_shared = kernel->data_id + 1;
    kernel->data_inlinings = METADATA(DeoptimizationDataInliningPositionsIndex);
    kernel->regexp_frame = METADATA(frametype_IrregexpFrame);
    kernel->wasm_frame = METADATA(frametype_WasmFrame);
    kernel->to_wasm_frame = METADATA(frametype_JsToWasmFrame);
    return METADATA(TaggedSize) == sizeof(uint64_t) && complete;
}

bool v8_layout_of(const Binary *binary, V8Layout *layout)
{
    bool found = true;
    *layout = (V8Layout){read_int(binary, EXPORT__ZN2v88internal7Version6major_E, &found),
                         read_int(binary, EXPORT__ZN2v88internal7Version6minor_E, &found)};
    for (size_t i = 0; found && i < sizeof VERSIONS / sizeof *VERSIONS; i++) {
        if (VERSIONS[i].major == layout->major && VERSIONS[i].minor == layout->minor) {
            *layout = VERSIONS[i];
            return add_metadata(binary, layout);
        }
    }
    return false;
}
