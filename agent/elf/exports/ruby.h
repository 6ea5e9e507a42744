/* The symbols by which Ruby is recognised and read. */
#pragma once

#define RUBY_EXPORTS(X)                                                                            \
    X(ruby_api_version)                                                                            \
    X(ruby_patchlevel)                                                                             \
    X(ruby_current_vm_ptr)                                                                         \
    X(rb_vm_exec)                                                                                  \
    X(rb_iseq_eval) X(rb_iseq_eval_main) X(rb_during_gc) X(rb_gc_count) X(rb_zjit_entry)
