#include "agent/runtimes/php/php_version.h"

#include "agent/runtimes/common/process_memory.h"

#define MAX_CODE_BYTES 32

/* The function returns a constant such as 80412, whose upper half is 1 up to version 13. */
unsigned php_version_in_code(const uint8_t *code, size_t size, bool is_arm64)
{
    for (size_t at = 0; at + 4 <= size; at += is_arm64 ? 4 : 1) {
        uint32_t word;
        memcpy(&word, code + at, sizeof word);
        if (is_arm64 && (word & 0x7fe0001f) == 0x52800000) /* mov w0, #low */
            return (0x10000 | (word >> 5 & 0xffff)) / 100;
        if (!is_arm64 && (word & 0xff0000ff) == 0x010000b8) /* mov $id, %eax */
            return (word >> 8) / 100;
    }
    return 0;
}

/* A prologue can push the constant beyond the bytes that an Export has. */
static unsigned published_version(const RuntimeProcess *process, Export function)
{
    unsigned version = php_version_in_code((const uint8_t *)&function.value, sizeof function.value,
                                           runtime_is_arm64());
    if (version)
        return version;
    uint8_t code[MAX_CODE_BYTES];
    size_t size = MIN(function.size, sizeof code);
    ProcessMemory memory = process_memory_open(process->pid, process->target);
    bool read = peek_bytes(&memory, process->bias + function.address, code, size);
    process_memory_close(&memory);
    return read ? php_version_in_code(code, size, runtime_is_arm64()) : 0;
}

/* Until 8.3 a version shows only in the functions that it added. */
unsigned php_version(const RuntimeProcess *process)
{
    static const struct {
        ExportName added;
        unsigned version;
    } OLD[] = {
        {EXPORT_zend_ini_parse_quantity, 802},
        {EXPORT_zend_fiber_switch_context, 801},
        {EXPORT_zend_add_attribute, 800},
        {EXPORT_zend_ref_add_type_source, 704},
    };
    Export function = binary_export(process->binary, EXPORT_php_version_id);
    if (function.address)
        return published_version(process, function);
    for (size_t i = 0; i < G_N_ELEMENTS(OLD); i++)
        if (binary_export(process->binary, OLD[i].added).address)
            return OLD[i].version;
    return PHP_BEFORE_7_4;
}
