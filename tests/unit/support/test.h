/* cmocka, with the headers that it needs first, and checks for GError. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

#define assert_no_error(error) assert_string_equal((error) ? (error)->message : "", "")

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" does not contain \"%s\"", (text), (part));                            \
    } while (0)

#define assert_error_contains(error, part)                                                         \
    assert_contains((error) ? (error)->message : "(no error)", part)
