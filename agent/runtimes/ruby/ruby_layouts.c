#include "agent/runtimes/ruby/ruby_layouts.h"

#include <glib.h>

static const struct {
    unsigned major, minor;
    struct ruby_layout layout;
} VERSIONS[] = {
    {3,
     1,
     {.frame_bytes = 64,
      .code_lines = 120,
      .code_method = 176,
      .first_line_shift = 1,
      .short_strings = 1,
      .class_store = RUBY_CLASS_TABLE,
      .old_flags = 0x60,
      .singleton_bit = 12}},
    {3,
     2,
     {.frame_bytes = 64,
      .has_native_threads = 1,
      .code_lines = 112,
      .code_method = 168,
      .class_store = RUBY_CLASS_SHAPE,
      .old_flags = 0x60,
      .singleton_bit = 12}},
    {3,
     3,
     {.frame_bytes = 56,
      .has_native_threads = 1,
      .code_lines = 112,
      .code_method = 168,
      .old_flags = 0x20,
      .singleton_bit = 12,
      .class_name = 152,
      .class_object = 128}},
    {3,
     4,
     {.frame_bytes = 56,
      .has_native_threads = 1,
      .code_lines = 112,
      .code_method = 168,
      .old_flags = 0x20,
      .singleton_bit = 13,
      .class_name = 152,
      .class_object = 128}},
    {4,
     0,
     {.frame_bytes = 56,
      .has_native_threads = 1,
      .code_lines = 112,
      .code_method = 176,
      .old_flags = 0x20,
      .singleton_bit = 13,
      .class_name = 152,
      .class_object = 136}},
};

const struct ruby_layout *ruby_layout(unsigned major, unsigned minor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(VERSIONS); i++)
        if (VERSIONS[i].major == major && VERSIONS[i].minor == minor)
            return &VERSIONS[i].layout;
    return NULL;
}
