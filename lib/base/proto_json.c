#include "lib/base/proto_json.h"

#include "lib/base/error.h"

#define BASE64_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/-_=\r\n"

static void put_varint(GByteArray *out, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        g_byte_array_append(out, &byte, 1);
    } while (value >>= 7);
}

static void put_tag(GByteArray *out, const ProtobufCFieldDescriptor *field, ProtobufCWireType wire)
{
    put_varint(out, (uint64_t)field->id << 3 | wire);
}

static bool put_block(GByteArray *out, const ProtobufCFieldDescriptor *field, const void *bytes,
                      size_t size)
{
    put_tag(out, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(out, size);
    g_byte_array_append(out, bytes, size);
    return true;
}

/* Both of base64's alphabets are allowed, with or without padding. */
static bool put_base64(GByteArray *out, const ProtobufCFieldDescriptor *field, const char *text)
{
    if (text[strspn(text, BASE64_CHARACTERS)])
        return false;
    g_autoptr(GString) padded = g_string_new(text);
    g_strdelimit(g_strdelimit(padded->str, "-", '+'), "_", '/');
    while (padded->len % 4)
        g_string_append_c(padded, '=');
    size_t size;
    g_autofree uint8_t *bytes = g_base64_decode(padded->str, &size);
    return put_block(out, field, bytes, size);
}

static bool put_integer(GByteArray *out, const ProtobufCFieldDescriptor *field, const json_t *value)
{
    const char *text = json_string_value(value);
    gint64 number = json_integer_value(value);
    if (text && field->type == PROTOBUF_C_TYPE_ENUM) {
        const ProtobufCEnumValue *named =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, text);
        if (!named)
            return false;
        number = named->value;
    } else if (text ? !g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL)
                    : !json_is_integer(value)) {
        return false;
    }
    put_tag(out, field, PROTOBUF_C_WIRE_TYPE_VARINT);
    put_varint(out, (uint64_t)number);
    return true;
}

static bool put_double(GByteArray *out, const ProtobufCFieldDescriptor *field, const json_t *value)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    union {
        double number;
        uint64_t bits;
    } as = {text ? g_ascii_strtod(text, &end) : json_number_value(value)};
    uint64_t bits = GUINT64_TO_LE(as.bits);
    put_tag(out, field, PROTOBUF_C_WIRE_TYPE_64BIT);
    g_byte_array_append(out, (const uint8_t *)&bits, sizeof bits);
    return text ? *text && !*end : json_is_number(value);
}

static bool put_scalar(GByteArray *out, const ProtobufCFieldDescriptor *field, const json_t *value)
{
    const char *text = json_string_value(value);
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return text && put_block(out, field, text, strlen(text));
    case PROTOBUF_C_TYPE_BYTES:
        return text && put_base64(out, field, text);
    case PROTOBUF_C_TYPE_DOUBLE:
        return put_double(out, field, value);
    default:
        return put_integer(out, field, value);
    }
}

static bool put_value(GByteArray *out, const ProtobufCFieldDescriptor *field, const json_t *value,
                      GError **error)
{
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return put_scalar(out, field, value) ||
               fail_with(error, KILN_ERROR_USAGE, "this value is not allowed");
    g_autoptr(GBytes) inner = proto_from_json(field->descriptor, value, error);
    return inner && put_block(out, field, g_bytes_get_data(inner, NULL), g_bytes_get_size(inner));
}

static bool put_field(GByteArray *out, const ProtobufCFieldDescriptor *field, const json_t *value,
                      GError **error)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return put_value(out, field, value, error);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!put_value(out, field, json_array_get(value, i), error))
            return false;
    return json_is_array(value) || fail_with(error, KILN_ERROR_USAGE, "expected an array");
}

static char *camel_case(const char *name)
{
    GString *camel = g_string_new(NULL);
    for (; *name; name++)
        g_string_append_c(camel, *name == '_' && name[1] ? g_ascii_toupper(*++name) : *name);
    return g_string_free(camel, FALSE);
}

GBytes *proto_from_json(const ProtobufCMessageDescriptor *type, const json_t *object,
                        GError **error)
{
    if (!json_is_object(object)) {
        fail_with(error, KILN_ERROR_USAGE, "expected an object");
        return NULL;
    }
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        g_autofree char *name = camel_case(field->name);
        const json_t *value = json_object_get(object, name) ?: json_object_get(object, field->name);
        if (value && !json_is_null(value) && !put_field(out, field, value, error)) {
            g_prefix_error(error, "%s: ", name);
            return NULL;
        }
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&out));
}
