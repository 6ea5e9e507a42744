#include "tests/unit/support/test.h"

#include "agent/runtimes/php/php_version.h"

#define ON_X86_64(text) php_version_in_code((const uint8_t *)(text), sizeof(text) - 1, false)
#define ON_ARM64(...)                                                                              \
    php_version_in_code((const uint8_t *)(uint32_t[]){__VA_ARGS__},                                \
                        sizeof((uint32_t[]){__VA_ARGS__}), true)

static void test_the_version_is_found_after_any_prologue(void **state)
{
    assert_int_equal(ON_X86_64("\xb8\x1c\x3a\x01\x00\xc3"), 804);
    assert_int_equal(ON_X86_64("\xf3\x0f\x1e\xfa\xb8\x7d\x3a\x01"), 805);
    assert_int_equal(ON_X86_64("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xb8\x90\x5f\x01\x00"), 900);
    assert_int_equal(ON_ARM64(0x52874380, 0x72a00020), 804);
    assert_int_equal(ON_ARM64(0xd503233f, 0xa9bf7bfd, 0x52874fa0), 805);
}

static void test_other_code_has_no_version(void **state)
{
    assert_int_equal(ON_X86_64("\xf3\x0f\x1e\xfa\x55\xb8\x1c\x3a"), 0);
    assert_int_equal(ON_X86_64("\xb8\x04\x00\x00\x00\xc3"), 0);
    assert_int_equal(ON_ARM64(0x52874381, 0xd65f03c0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_version_is_found_after_any_prologue),
        cmocka_unit_test(test_other_code_has_no_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
