#include "lib/base/demangle.h"
#include "tests/unit/support/test.h"

static void check(const char *symbol, const char *expected)
{
    g_autofree char *name = demangle_symbol(symbol);
    assert_string_equal(name, expected);
}

static void test_cpp_names_lose_their_parameters(void **state)
{
    check("_ZN4shop4CartIiE8checkoutEi", "shop::Cart<int>::checkout");
    check("_ZN12_GLOBAL__N_14scanEPKc", "(anonymous namespace)::scan");
    check("_Znwm@plt", "operator new@plt");
}

static void test_rust_names_lose_their_hashes(void **state)
{
    check("_ZN4shop4cart8checkout17h0123456789abcdefE", "shop::cart::checkout");
    check("_ZN4core3ptr35drop_in_place$LT$shop..cart..Id$GT$17h0123456789abcdefE.llvm.42",
          "core::ptr::drop_in_place<shop::cart::Id>");
    check("_RNvNtCs1234_4shop4cart8checkout", "shop::cart::checkout");
    check("_ZN4shop15gr$uf6$$udf$e_x17h0123456789abcdefE", "shop::größe_x");
    check("_ZN4core3ptr41drop_in_place$LT$$u8eca$..Id$LT$T$GT$$GT$17h0123456789abcdefE",
          "core::ptr::drop_in_place<車::Id<T>>");
    check("_ZN4shop10a$u9b$b$u$17h0123456789abcdefE", "shop::a$u9b$b$u$");
}

static void test_copies_of_a_function_share_its_name(void **state)
{
    check("parse.constprop.0.isra.0", "parse");
    check("parse.cold", "parse");
    check("_ZN4shop5parseEv.part.0", "shop::parse");
    check("memcpy@@GLIBC_2.14", "memcpy");
}

static void test_other_names_are_kept(void **state)
{
    check("_start", "_start");
    check("_Znot mangled", "_Znot mangled");
    check("Main.run", "Main.run");
    check("i", "i");
}

static void test_long_template_names_are_demangled(void **state)
{
    g_autofree char *part = g_strnfill(2000, 'a');
    g_autofree char *symbol = g_strconcat("_ZN2000", part, "1fEv", NULL);
    g_autofree char *expected = g_strconcat(part, "::f", NULL);
    check(symbol, expected);
}

static void test_a_symbol_that_would_expand_without_bound_is_kept(void **state)
{
    /* Each argument is a pair of the one before: f<P<int, int>, P<P<int, int>, P<int, int>>, ...>.
     */
    const char *const starts[] = {"_Z1fI1PIiiE", "_Z1fIDp1QI1PIiiE"};
    for (int packed = 0; packed < 2; packed++) {
        g_autoptr(GString) symbol = g_string_new(starts[packed]);
        const char *digits = &"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[packed];
        for (int i = 1; i < 35; i++)
            g_string_append_printf(symbol, "S%c_IS%c_S%c_E", digits[0], digits[i], digits[i]);
        g_string_append(symbol, packed ? "EEvv" : "Evv");
        check(symbol->str, symbol->str);
    }
    check("_Z1fI1PIiiES0_IS1_S1_EEvv", "f<P<int, int>, P<P<int, int>, P<int, int> > >");
    check("_RNvB_1a", "_RNvB_1a"); /* refers to itself */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cpp_names_lose_their_parameters),
        cmocka_unit_test(test_rust_names_lose_their_hashes),
        cmocka_unit_test(test_copies_of_a_function_share_its_name),
        cmocka_unit_test(test_other_names_are_kept),
        cmocka_unit_test(test_a_symbol_that_would_expand_without_bound_is_kept),
        cmocka_unit_test(test_long_template_names_are_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
