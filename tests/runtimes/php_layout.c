/* Prints the row of agent/runtimes/php/php_layouts.c for the PHP whose headers it is built with,
 * and checks what bpf/php.h takes to be the same in every version. */
#include <stdio.h>

#include <Zend/zend_API.h>
#include <Zend/zend_generators.h>
#include <main/php_version.h>
#if PHP_VERSION_ID >= 80100
#include <Zend/zend_fibers.h>
#endif

#include "bpf/php.h"

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)
#define IN_FRAME(ours, theirs)                                                                     \
    SAME(offsetof(struct php_frame, ours), offsetof(zend_execute_data, theirs))

SAME(PHP_GLOBALS_BAILOUT, offsetof(zend_executor_globals, bailout));
SAME(PHP_FUNCTION_NAME, offsetof(zend_function, common.function_name));
SAME(PHP_FUNCTION_CLASS, offsetof(zend_function, common.scope));
SAME(PHP_CLASS_NAME, offsetof(zend_class_entry, name));
SAME(PHP_OP_LINE, offsetof(zend_op, lineno));
SAME(PHP_OP_BYTES, sizeof(zend_op));
SAME(PHP_STRING_TYPE, IS_STRING);
SAME(PHP_CALL_TOP, ZEND_CALL_TOP);
SAME(PHP_BUILT_IN, ZEND_INTERNAL_FUNCTION);
SAME(PHP_COMPILED, ZEND_USER_FUNCTION);
SAME(PHP_EVALUATED, ZEND_EVAL_CODE);
SAME(sizeof(struct php_string), offsetof(zend_string, val));
SAME(offsetof(struct php_string, length), offsetof(zend_string, len));
IN_FRAME(op, opline);
IN_FRAME(function, func);
IN_FRAME(object, This.value);
IN_FRAME(flags, This.u1.type_info);
IN_FRAME(caller, prev_execute_data);

#define PRINT(name, offset) printf("." #name " = %zu, ", offset)

int main(void)
{
    printf("{%d, {", PHP_VERSION_ID / 100);
    PRINT(current_frame, offsetof(zend_executor_globals, current_execute_data));
    PRINT(op_count, offsetof(zend_op_array, last));
    PRINT(ops, offsetof(zend_op_array, opcodes));
    PRINT(file, offsetof(zend_op_array, filename));
    PRINT(first_line, offsetof(zend_op_array, line_start));
    PRINT(generator_frame, offsetof(zend_generator, execute_data));
    PRINT(generator_delegate, offsetof(zend_generator, node.parent));
    PRINT(generator_placeholder, offsetof(zend_generator, execute_fake));
#if PHP_VERSION_ID >= 80100
    PRINT(fiber_context, offsetof(zend_executor_globals, current_fiber_context));
    PRINT(context_stack, offsetof(zend_fiber_context, stack));
    PRINT(context_caller, offsetof(zend_fiber, caller) - offsetof(zend_fiber, context));
#endif
    puts("}},");
}
