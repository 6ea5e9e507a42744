/* The symbols by which PHP is recognised and read. */
#pragma once

#define PHP_EXPORTS(X)                                                                             \
    X(zend_eval_string)                                                                            \
    X(executor_globals)                                                                            \
    X(execute_ex)                                                                                  \
    X(compile_file)                                                                                \
    X(zend_gc_collect_cycles)                                                                      \
    X(php_version_id)                                                                              \
    X(zend_ini_parse_quantity)                                                                     \
    X(zend_fiber_switch_context)                                                                   \
    X(zend_add_attribute)                                                                          \
    X(zend_ref_add_type_source)                                                                    \
    X(pcre2_jit_match_8)                                                                           \
    X(php_pcre2_jit_match)
