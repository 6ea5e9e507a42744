/* tests/runtimes/python_layout.c prints each row from that version's headers. */
#include "agent/runtimes/python/python_layouts.h"

#include <stddef.h>

static const struct python_layout LAYOUTS[NEWEST_PYTHON + 1] = {
    /* clang-format off */
    [9] = {
        .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8, .next_thread = 8,
        .thread_id = 176, .thread_frame = 24, .frame_caller = 24, .frame_code = 32,
        .frame_position = 104, .code_file = 104, .code_name = 112, .code_first_line = 40,
        .code_lines = 120, .ascii_data = 48, .unicode_data = 72,
    },
    [10] = {
        .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8, .next_thread = 8,
        .thread_id = 176, .thread_frame = 24, .thread_cframe = 48, .cframe_caller = 8,
        .frame_caller = 24, .frame_code = 32, .frame_position = 96, .code_file = 104,
        .code_name = 112, .code_first_line = 40, .code_lines = 120, .ascii_data = 48,
        .unicode_data = 72,
    },
    [11] = {
        .first_interpreter = 40, .next_interpreter = 0, .first_thread = 16, .next_thread = 8,
        .thread_id = 152, .thread_cframe = 56, .cframe_caller = 16, .cframe_frame = 8,
        .frame_caller = 48, .frame_code = 32, .frame_position = 56, .frame_entry = 68,
        .code_file = 112, .code_name = 128, .code_first_line = 72, .code_lines = 136,
        .code_instructions = 184, .ascii_data = 48, .unicode_data = 72,
    },
    [12] = {
        .first_interpreter = 40, .next_interpreter = 0, .first_thread = 72, .next_thread = 8,
        .thread_id = 136, .thread_cframe = 56, .cframe_caller = 8, .cframe_frame = 0,
        .frame_caller = 8, .frame_code = 0, .frame_position = 56, .frame_entry = 70,
        .code_file = 112, .code_name = 128, .code_first_line = 68, .code_lines = 136,
        .code_instructions = 192, .ascii_data = 40, .unicode_data = 56,
    },
    [13] = {
        .first_interpreter = 40, .next_interpreter = 64, .first_thread = 72, .next_thread = 8,
        .thread_id = 152, .thread_frame = 72, .frame_caller = 8, .frame_code = 0,
        .frame_position = 56, .frame_entry = 70, .code_file = 112, .code_name = 128,
        .code_first_line = 68, .code_lines = 136, .code_instructions = 200, .ascii_data = 40,
        .unicode_data = 56,
    },
    [14] = {
        .first_interpreter = 40, .next_interpreter = 64, .first_thread = 72, .next_thread = 8,
        .thread_id = 152, .thread_frame = 72, .frame_caller = 8, .frame_code = 0,
        .frame_position = 56, .frame_entry = 74, .code_file = 112, .code_name = 128,
        .code_first_line = 68, .code_lines = 136, .code_instructions = 208, .ascii_data = 40,
        .unicode_data = 56,
    },
    /* clang-format on */
};

const struct python_layout *python_layout(unsigned minor)
{
    return minor >= OLDEST_PYTHON && minor <= NEWEST_PYTHON ? &LAYOUTS[minor] : NULL;
}
