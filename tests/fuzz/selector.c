/* Any text either gives an error, or a selector whose own text reads back the same. */
#include "lib/profile/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(Selector) selector = selector_parse(text, NS_PER_DAY, &error);
    g_assert_true(!selector != !error);
    if (!selector)
        return 0;

    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "a", text);
    selector_matches(selector, labels);

    g_autofree char *written = selector_to_string(selector);
    g_autoptr(Selector) again = selector_parse(written, 0, &error);
    g_assert_no_error(error);
    g_autofree char *rewritten = selector_to_string(again);
    g_assert_cmpstr(written, ==, rewritten);
    return 0;
}
