#include "agent/managed/method_name.h"

#define MAX_NESTING 16
#define MAX_PARAMETERS 64
#define MAX_PART_BYTES 1024
#define BASIC_STATE_MACHINE "VB$StateMachine_"

#define OF_TYPE(row) ((row) << 1)
#define OF_METHOD(row) ((row) << 1 | 1)

static void append_part(GString *name, const char *text, size_t length)
{
    if (name->len && length)
        g_string_append_c(name, '.');
    g_string_append_len(name, text, (gssize)MIN(length, MAX_PART_BYTES));
}

/* A nested type repeats the parameters of the types around it. Returns how many it has in all. */
static uint32_t append_parameters(const Metadata *metadata, uint32_t owner, uint32_t inherited,
                                  GString *name)
{
    uint32_t before = metadata_search(metadata, PARAMETER_OWNER, owner - 1);
    uint32_t count =
        MIN(metadata_search(metadata, PARAMETER_OWNER, owner) - before, MAX_PARAMETERS);
    for (uint32_t i = inherited; i < count; i++)
        g_string_append_printf(name, "%c%.64s", i == inherited ? '<' : ',',
                               metadata_string(metadata, PARAMETER_NAME, before + 1 + i));
    if (count > inherited)
        g_string_append_c(name, '>');
    return count;
}

/* C# calls the type `<Method>d__1`, with dashes for dots, and Visual Basic
 * `VB$StateMachine_1_Method`. False for any other type. */
static bool append_state_machines_method(const char *type, GString *name)
{
    if (g_str_has_prefix(type, BASIC_STATE_MACHINE)) {
        const char *number_end = strchr(type + strlen(BASIC_STATE_MACHINE), '_');
        if (number_end)
            append_part(name, number_end + 1, strcspn(number_end + 1, "`"));
        return number_end;
    }
    const char *end = strrchr(type, '>');
    if (type[0] != '<' || !end || end[1] != 'd')
        return false;
    size_t start = name->len;
    append_part(name, type + 1, end - type - 1);
    g_strdelimit(name->str + start, "-", '.');
    return true;
}

static uint32_t enclosing_type(const Metadata *metadata, uint32_t type)
{
    uint32_t row = metadata_search(metadata, NESTED_TYPE, type);
    return metadata_number(metadata, NESTED_TYPE, row) == type
               ? metadata_number(metadata, NESTED_IN, row)
               : 0;
}

bool method_name_write(const Metadata *metadata, uint32_t row, GString *name)
{
    g_string_truncate(name, 0);
    const char *method = metadata_string(metadata, METHOD_NAME, row);
    if (!row || row > metadata->tables[TABLE_METHOD_DEF].count || !*method)
        return false;
    uint32_t types[MAX_NESTING], depth = 0, parameters = 0;
    for (uint32_t type = metadata_search(metadata, TYPE_FIRST_METHOD, row);
         type && depth < MAX_NESTING; type = enclosing_type(metadata, type))
        types[depth++] = type;

    for (uint32_t i = depth; i-- > 0;) {
        const char *space = metadata_string(metadata, TYPE_NAMESPACE, types[i]);
        const char *type = metadata_string(metadata, TYPE_NAME, types[i]);
        append_part(name, space, strlen(space));
        bool is_body =
            !i && g_str_equal(method, "MoveNext") && append_state_machines_method(type, name);
        if (!is_body)
            append_part(name, type, strcspn(type, "`"));
        parameters = append_parameters(metadata, OF_TYPE(types[i]), parameters, name);
        if (is_body)
            return true;
    }
    append_part(name, method, strlen(method));
    append_parameters(metadata, OF_METHOD(row), 0, name);
    return true;
}
