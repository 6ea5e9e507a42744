#include "tests/unit/support/test.h"

#include "agent/unwind/unwind_table.h"

enum {
    PE_HEADER = 0x40,
    OPTIONAL_HEADER = PE_HEADER + 24,
    SECTION_HEADER = OPTIONAL_HEADER + 240,
    CLI_HEADER = 0x200,
    NATIVE_HEADER = 0x280,
    FUNCTIONS = 0x2c0,
    INFO = 0x300,
    CODE = 0x400,
    IMAGE_BYTES = 0x600,
};

#define SP(cfa, fp, ra)                                                                            \
    {                                                                                              \
        .kind = UNWIND_SP, .cfa_offset = (cfa), .fp_offset = (fp), .ra_offset = (ra)               \
    }
#define FP(cfa, fp, ra)                                                                            \
    {                                                                                              \
        .kind = UNWIND_FP, .cfa_offset = (cfa), .fp_offset = (fp), .ra_offset = (ra)               \
    }

typedef struct {
    uint32_t offset;
    struct unwind_rule rule;
} Place;

/* An assembly with one precompiled function, whose addresses are its offsets. */
static UnwindTable *table_for(bool is_arm64, Span info, Span code)
{
    const uint32_t words[][2] = {
        {0, 'M' | 'Z' << 8},
        {0x3c, PE_HEADER},
        {PE_HEADER, 'P' | 'E' << 8},
        {PE_HEADER + 4, (is_arm64 ? 0xd11d : 0xfd1d) | 1 << 16},
        {PE_HEADER + 20, SECTION_HEADER - OPTIONAL_HEADER},
        {OPTIONAL_HEADER, 0x20b},
        {OPTIONAL_HEADER + 224, CLI_HEADER},
        {OPTIONAL_HEADER + 228, 72},
        {SECTION_HEADER + 12, CLI_HEADER},
        {SECTION_HEADER + 16, IMAGE_BYTES - CLI_HEADER},
        {SECTION_HEADER + 20, CLI_HEADER},
        {CLI_HEADER + 8, CLI_HEADER},
        {CLI_HEADER + 12, 4},
        {CLI_HEADER + 64, NATIVE_HEADER},
        {NATIVE_HEADER, 'R' | 'T' << 8 | 'R' << 16},
        {NATIVE_HEADER + 12, 1},
        {NATIVE_HEADER + 16, 102},
        {NATIVE_HEADER + 20, FUNCTIONS},
        {NATIVE_HEADER + 24, is_arm64 ? 8 : 12},
        {FUNCTIONS, CODE},
        {FUNCTIONS + 4, is_arm64 ? INFO : CODE + code.size},
        {FUNCTIONS + 8, INFO},
    };
    uint8_t image[IMAGE_BYTES] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        memcpy(image + words[i][0], &words[i][1], sizeof(uint32_t));
    memcpy(image + INFO, info.data, info.size);
    if (code.size)
        memcpy(image + CODE, code.data, code.size);
    g_autoptr(GBytes) bytes = g_bytes_new(image, sizeof image);
    g_autoptr(ManagedFile) file = managed_file_new(bytes);
    return unwind_table_build(NULL, NULL, file, NULL);
}

static void check(const UnwindTable *table, const Place *places, size_t place_count)
{
    size_t count;
    const struct unwind_rule *rules = unwind_table_rules(table, &count);
    const struct unwind_row *rows = unwind_table_rows(table, &count);
    for (const Place *place = places; place < places + place_count; place++) {
        size_t after = count;
        while (after && rows[after - 1].address > MANAGED_ADDRESS_BIAS + CODE + place->offset)
            after--;
        if (!after || memcmp(&rules[rows[after - 1].rule], &place->rule, sizeof *rules) != 0)
            fail_msg("the rule at %u is wrong", place->offset);
    }
}

static void test_x86_64_has_a_rule_for_each_step_to_a_return_or_a_tail_call(void **state)
{
    static const uint8_t INFO_BYTES[] = {1, 7, 3, 0, 7, 0x22, 3, 0xf0, 1, 0x50};
    static const uint8_t CODE_BYTES[] = {
        0x55, 0x41, 0x57, 0x48, 0x83, 0xec, 0x18,                   /* push, push, sub */
        0x48, 0x83, 0xc4, 0x18, 0x41, 0x5f, 0x5d, 0xc3,             /* add, pop, pop, ret */
        0x48, 0x83, 0xc4, 0x18, 0x41, 0x5f, 0x5d, 0x48, 0xff, 0xe0, /* the same, and jmp rax */
        0xb8, 0,    0,    0x41, 0x5f, 0x74, 0x00, 0xcc};
    static const Place PLACES[] = {
        {0, SP(8, 0, -8)},     {1, SP(16, -16, -8)},  {3, SP(24, -16, -8)},  {7, SP(48, -16, -8)},
        {11, SP(24, -16, -8)}, {13, SP(16, -16, -8)}, {14, SP(8, 0, -8)},    {15, SP(48, -16, -8)},
        {19, SP(24, -16, -8)}, {22, SP(8, 0, -8)},    {25, SP(48, -16, -8)}, {30, SP(48, -16, -8)},
    };
    g_autoptr(UnwindTable) table = table_for(false, (Span){INFO_BYTES, sizeof INFO_BYTES},
                                             (Span){CODE_BYTES, sizeof CODE_BYTES});
    check(table, PLACES, G_N_ELEMENTS(PLACES));
}

/* stp fp, lr, [sp, -32]!; stp x19, x20, [sp, 16]; mov fp, sp; and at 40 and 68, the two loads and a
 * return. */
static void test_arm64_has_a_rule_for_each_step_of_each_epilogue(void **state)
{
    static const uint32_t INFO_WORDS[] = {20 | 2 << 22 | 2 << 27, 10 | 1 << 22, 17 | 1 << 22,
                                          0x8302c8e1, 0xe4e4e4e4};
    static const Place PLACES[] = {
        {0, SP(0, 0, 0)},       {4, SP(32, -32, -24)},  {8, SP(32, -32, -24)},
        {12, FP(32, -32, -24)}, {36, FP(32, -32, -24)}, {40, SP(32, -32, -24)},
        {44, SP(32, -32, -24)}, {48, SP(0, 0, 0)},      {52, FP(32, -32, -24)},
        {68, SP(32, -32, -24)}, {76, SP(0, 0, 0)},
    };
    g_autoptr(UnwindTable) table =
        table_for(true, (Span){(const uint8_t *)INFO_WORDS, sizeof INFO_WORDS}, (Span){0});
    check(table, PLACES, G_N_ELEMENTS(PLACES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_x86_64_has_a_rule_for_each_step_to_a_return_or_a_tail_call),
        cmocka_unit_test(test_arm64_has_a_rule_for_each_step_of_each_epilogue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
