/* tests/runtimes/python_layout.c prints each row from that version's headers. */
#include "agent/runtimes/python/python_layouts.h"

#include <stddef.h>

#define AT(place) (PYTHON_PUBLISHED | (place))

static const struct python_layout LAYOUTS[NEWEST_PYTHON + 1] =
    {
        /* clang-format off */
    [8] = {
        .first_interpreter = 32, .running_thread = 1368, .next_interpreter = 0, .first_thread = 8,
        .collector = 344, .collecting = 200, .generations = 24, .thread_id = 176,
        .thread_frame = 24, .frame_caller = 24, .frame_code = 32, .frame_position = 104,
        .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
        .object_type = 8,
    },
    [9] = {
        .first_interpreter = 32, .running_thread = 568, .next_interpreter = 0, .first_thread = 8,
        .collector = 616, .collecting = 200, .generations = 24, .thread_id = 176,
        .thread_frame = 24, .frame_caller = 24, .frame_code = 32, .frame_position = 104,
        .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
        .object_type = 8,
    },
    [10] = {
        .first_interpreter = 32, .running_thread = 568, .next_interpreter = 0, .first_thread = 8,
        .collector = 616, .collecting = 200, .generations = 24, .thread_id = 176,
        .thread_frame = 24, .thread_cframe = 48, .cframe_caller = 8, .frame_caller = 24,
        .frame_code = 32, .frame_position = 96, .code_file = 104, .code_name = 112,
        .code_first_line = 40, .code_lines = 120, .object_type = 8,
    },
    [11] = {
        .first_interpreter = 40, .running_thread = 576, .next_interpreter = 0, .first_thread = 16,
        .collector = 648, .collecting = 200, .generations = 24, .thread_id = 152,
        .thread_cframe = 56, .cframe_caller = 16, .cframe_frame = 8, .frame_caller = 48,
        .frame_code = 32, .frame_position = 56, .frame_entry = 68, .code_file = 112,
        .code_name = 128, .code_first_line = 72, .code_lines = 136, .code_instructions = 184,
        .object_type = 8,
    },
    [12] = {
        .first_interpreter = 40, .next_interpreter = 0, .first_thread = 72, .collector = 112,
        .collecting = 200, .generations = 24, .thread_id = 136, .thread_cframe = 56,
        .thread_status = 24, .cframe_caller = 8, .cframe_frame = 0, .frame_caller = 8,
        .frame_code = 0, .frame_position = 56, .frame_entry = 70, .code_file = 112,
        .code_name = 128, .code_first_line = 68, .code_lines = 136, .code_instructions = 192,
        .object_type = 8,
    },
    [13] = {
        .first_interpreter = AT(40), .next_interpreter = AT(64), .first_thread = AT(72),
        .collector = AT(80), .collecting = AT(576), .generations = 24, .thread_id = AT(192),
        .thread_frame = AT(184), .thread_status = 40, .frame_caller = AT(232),
        .frame_code = AT(240), .frame_position = AT(248), .frame_entry = AT(264),
        .code_file = AT(280), .code_name = AT(296), .code_first_line = AT(312),
        .code_lines = AT(304), .code_instructions = AT(344), .object_type = AT(360),
        .free_threaded = AT(16),
    },
    [14] = {
        .first_interpreter = AT(40), .next_interpreter = AT(64), .first_thread = AT(72),
        .collector = AT(88), .collecting = AT(656), .generations = 24, .thread_id = AT(216),
        .thread_frame = AT(208), .thread_status = 44, .frame_caller = AT(256),
        .frame_code = AT(264), .frame_position = AT(272), .frame_entry = AT(288),
        .frame_copy = AT(304), .code_file = AT(320), .code_name = AT(336),
        .code_first_line = AT(352), .code_lines = AT(344), .code_instructions = AT(384),
        .code_copies = AT(392), .object_type = AT(408), .free_threaded = AT(16),
    },
    [15] = {
        .first_interpreter = AT(40), .next_interpreter = AT(64), .first_thread = AT(72),
        .collector = AT(88), .collecting = AT(760), .generations = 8, .thread_id = AT(240),
        .thread_frame = AT(208), .thread_status = 48, .thread_base_frame = AT(216),
        .frame_caller = AT(320), .frame_code = AT(328), .frame_position = AT(336),
        .frame_entry = AT(352), .frame_copy = AT(368), .code_file = AT(384), .code_name = AT(400),
        .code_first_line = AT(416), .code_lines = AT(408), .code_instructions = AT(448),
        .code_copies = AT(456), .object_type = AT(472), .free_threaded = AT(16),
    },
        /* clang-format on */
};

const struct python_layout *python_layout(unsigned minor)
{
    return minor >= OLDEST_PYTHON && minor <= NEWEST_PYTHON ? &LAYOUTS[minor] : NULL;
}
