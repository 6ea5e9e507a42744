#include "lib/formats/jfr_input.h"

enum {
    STRING_NULL,
    STRING_EMPTY,
    STRING_POOLED,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1
};

void jfr_input_fail(JfrInput *input)
{
    input->at = input->end;
    input->failed = true;
}

const uint8_t *jfr_input_skip(JfrInput *input, uint64_t count)
{
    if (count > (uint64_t)(input->end - input->at)) {
        jfr_input_fail(input);
        return NULL;
    }
    input->at += count;
    return input->at - count;
}

uint64_t jfr_input_fixed(JfrInput *input, unsigned size)
{
    const uint8_t *bytes = jfr_input_skip(input, size);
    uint64_t value = 0;
    for (unsigned i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint64_t jfr_input_varint(JfrInput *input)
{
    uint64_t value = 0;
    for (unsigned shift = 0; input->at < input->end; shift += 7) {
        uint64_t byte = *input->at++;
        if (shift == 56 || byte < 0x80) /* the ninth byte gives all eight bits */
            return value | byte << shift;
        value |= (byte & 0x7f) << shift;
    }
    jfr_input_fail(input);
    return 0;
}

uint32_t jfr_input_count(JfrInput *input)
{
    uint64_t count = jfr_input_varint(input);
    if (count <= (uint64_t)(input->end - input->at))
        return count;
    jfr_input_fail(input);
    return 0;
}

/* Joins the unit to the one before it, `high`, where they are a surrogate pair. */
static void append_utf16(GString *text, gunichar unit, gunichar *high)
{
    if (*high && (unit & 0xfc00) == 0xdc00)
        unit = 0x10000 + ((*high & 0x3ff) << 10 | (unit & 0x3ff));
    *high = (unit & 0x1ffc00) == 0xd800 ? unit : 0;
    if (!*high)
        g_string_append_unichar(text, unit);
}

bool jfr_input_string(JfrInput *input, GString *text, uint64_t *key)
{
    unsigned encoding = jfr_input_fixed(input, 1);
    if (encoding == STRING_POOLED) {
        *key = jfr_input_varint(input);
        return false;
    }
    if (encoding > STRING_LATIN1)
        jfr_input_fail(input);

    uint32_t length = encoding > STRING_POOLED ? jfr_input_count(input) : 0;
    if (encoding == STRING_UTF8) {
        const uint8_t *bytes = jfr_input_skip(input, length);
        if (text)
            g_string_append_len(text, (const char *)bytes, length);
        return true;
    }
    for (gunichar high = 0; length > 0; length--) {
        uint16_t unit =
            encoding == STRING_UTF16 ? jfr_input_varint(input) : jfr_input_fixed(input, 1);
        if (text)
            append_utf16(text, unit, &high);
    }
    return true;
}
