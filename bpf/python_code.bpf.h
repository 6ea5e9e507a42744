/* Gives CPython's code objects ids, and sends each one's name, file and line table once. Copying
 * them here means that the agent never reads the process, which may have freed them or gone. */
#pragma once

#include "bpf/python_walk.bpf.h"
#include "bpf/ring.bpf.h"

#define PYTHON_SENT_CODES 16384

/* Secret, so that no process can forge another's ids. The agent changes it to have all sent anew.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} python_seed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_SENT_CODES);
    __type(key, __u32);
    __type(value, __u64);
} python_sent SEC(".maps");

static __always_inline bool python_copy_text(const struct python_process *process, __u64 object,
                                             struct python_text *text, __u8 *bytes, __u64 room)
{
    __u64 fields = object + process->layout.object_type;
    __u64 state = user_word(fields + PYTHON_STR_STATE);
    state >>= process->layout.free_threaded && process->minor >= 14 ? 8 : 2; /* `interned` */
    bool compact = state & 8, ascii = state & 16;
    text->width = state & 7;
    __u64 size = user_word(fields + PYTHON_OBJECT_LENGTH) * text->width;
    KEEP_IN_REGISTER(size);
    if (size > room)
        size = room;
    text->size = size;
    return compact && !read_user(bytes, size, fields + PYTHON_STR_DATA(process->minor, ascii));
}

/* Describes the code object in `object`. */
__noinline int python_send_code(__u64 id)
{
    struct python_walk *python = python_walk();
    if (!python)
        return false;
    const struct python_layout *layout = &python->process.layout;
    struct python_code_record *record = &python->record;
    record->header = (struct record_header){.type = RECORD_RUNTIME, .subject = RUNTIME_PYTHON};
    record->id = id;
    record->minor = python->process.minor;
    record->first_line = python_int_field(python, layout->code_first_line);
    if (!python_copy_text(&python->process, python_field(python, layout->code_name), &record->name,
                          record->name_bytes, PYTHON_NAME_BYTES) ||
        !python_copy_text(&python->process, python_field(python, layout->code_file), &record->file,
                          record->file_bytes, PYTHON_FILE_BYTES))
        return false;

    __u64 table = python_field(python, layout->code_lines) + layout->object_type, length;
    if (read_user(&length, sizeof length, table + PYTHON_OBJECT_LENGTH))
        return false;
    record->line_table_size = length < PYTHON_LINE_TABLE_BYTES ? length : PYTHON_LINE_TABLE_BYTES;
#pragma unroll
    for (__u32 at = 0; at < PYTHON_LINE_TABLE_BYTES; at += MAX_READ_BYTES) {
        __u64 size = length - at;
        KEEP_IN_REGISTER(size);
        if (size > MAX_READ_BYTES)
            size = MAX_READ_BYTES;
        if (at < length && read_user(&record->line_table[at], size, table + PYTHON_BYTES_DATA + at))
            return false;
    }
    __u64 size = record->line_table_size;
    KEEP_IN_REGISTER(size);
    return size <= PYTHON_LINE_TABLE_BYTES &&
           send_record(record, offsetof(struct python_code_record, line_table) + size, false);
}

/* For the code object at `address`, which is in `object`, unless the agent cannot be told of it.
 * The allocator often gives a freed object's address, and those of its parts, to the next one, so
 * the hash of co_name counts too. That field follows co_filename. */
static __always_inline __u64 python_code_id(struct python_walk *python, __u64 address)
{
    const struct python_layout *layout = &python->process.layout;
    __u64 name = python_field(python, layout->code_file + sizeof(__u64));
    __u64 hash = python_mix(python->salt, address);
    hash = python_mix(hash, user_word(name + layout->object_type + PYTHON_STR_HASH));
    hash = python_mix(hash, python_field(python, layout->code_name));
    hash = python_mix(hash, python_field(python, layout->code_file));
    hash = python_mix(hash, python_field(python, layout->code_lines));
    hash = python_mix(hash, python_int_field(python, layout->code_first_line));

    __u64 id = hash >> (64 - PYTHON_ID_BITS);
    __u32 slot = hash % PYTHON_SENT_CODES;
    __u64 *sent = bpf_map_lookup_elem(&python_sent, &slot);
    if (!sent || (*sent != hash && !python_send_code(id)))
        return PYTHON_UNKNOWN_CODE;
    *sent = hash;
    return id;
}
