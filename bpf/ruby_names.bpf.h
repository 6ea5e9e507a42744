/* Copies the names of Ruby's classes, methods and files into the record of a function. Each call
 * here reports trouble through the walk's `failed`. */
#pragma once

#include "bpf/ruby_walk.bpf.h"

#define RUBY_STRING_IS_CONSTANT (1 << 30) /* its bytes are in the interpreter's file */
#define RUBY_LAST_OPERATOR 255            /* any higher ID has four bits below its number */
#define RUBY_SEARCHED_VARIABLES 512

/* Reads it into `object`, and returns its type. */
static __always_inline __u32 ruby_read_object(struct ruby_walk *ruby, __u64 address)
{
    return ruby_read(ruby, &ruby->object, sizeof ruby->object, address)
               ? ruby->object.flags & RUBY_TYPE_MASK
               : 0;
}

static __always_inline void ruby_end_text(struct ruby_walk *ruby, __u64 size)
{
    __u64 end = ruby->record.text_size + size;
    KEEP_IN_REGISTER(end);
    end %= RUBY_TEXT_BYTES;
    __builtin_memset(&ruby->record.text[end], 0, sizeof(__u64));
    ruby->record.text_size = end + 1;
}

/* Appends the string in `object`, which is at `address`. A constant can be unreadable, since a
 * forked child has none of a file's pages until it touches them. Returns its size in that case. */
__noinline int ruby_copy_string(__u64 address, __u64 room)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    const struct ruby_object *string = &ruby->object;
    bool is_short = ruby->process.layout.short_strings;
    __u64 size = RUBY_STRING_LENGTH(string, is_short), start = ruby->record.text_size;
    size = size < room ? size : room;
    KEEP_IN_REGISTER(size);
    KEEP_IN_REGISTER(start);
    size &= RUBY_FILE_BYTES;
    __u8 *to = &ruby->record.text[start % RUBY_TEXT_BYTES];

    ruby->failed |= (string->flags & RUBY_TYPE_MASK) != RUBY_STRING;
    if (ruby->failed)
        return 0;
    if (ruby_read(ruby, to, size, RUBY_STRING_BYTES(string, address, is_short))) {
        ruby->failed = size && !*to; /* the collector has moved the string that it shares */
        ruby_end_text(ruby, size);
        return 0;
    }
    ruby->failed = !(string->flags & RUBY_STRING_IS_CONSTANT);
    ruby_end_text(ruby, 0);
    return size;
}

/* Replaces the array in `object` with one of its items, and leaves that one's address in `word`. */
__noinline int ruby_enter_array(__u64 index)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    const struct ruby_object *array = &ruby->object;
    ruby->failed |= (array->flags & RUBY_TYPE_MASK) != RUBY_ARRAY ||
                    (!(array->flags & RUBY_ARRAY_IS_INSIDE) && index >= array->length);
    if (ruby->failed)
        return 0;
    ruby->word = ruby_word(ruby, RUBY_ARRAY_ITEMS(array, ruby->word) + index * sizeof(__u64));
    return ruby_read_object(ruby, ruby->word);
}

__noinline int ruby_copy_symbol(__u64 id)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    __u64 number = id > RUBY_LAST_OPERATOR ? id >> 4 : id;
    ruby->word = ruby_word(ruby, ruby->process.symbols);
    ruby_read_object(ruby, ruby->word);
    ruby_enter_array(number / RUBY_SYMBOLS_IN_A_ROW);
    ruby_enter_array(number % RUBY_SYMBOLS_IN_A_ROW * 2);
    return ruby_copy_string(ruby->word, RUBY_NAME_BYTES);
}

/* `path` is a string, or an array of that and the real path. */
__noinline int ruby_copy_file(__u64 path)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    ruby->word = path;
    if (ruby_read_object(ruby, path) == RUBY_ARRAY)
        ruby_enter_array(0);
    return ruby_copy_string(ruby->word, RUBY_FILE_BYTES);
}

/* `at` is an entry of the table, and `left` counts it and those after it. */
__noinline int ruby_pass_table_entry(void)
{
    struct ruby_walk *ruby = ruby_walk();
    struct {
        __u64 hash, key, value;
    } entry;
    if (!ruby || !ruby->variable.left || !ruby_read(ruby, &entry, sizeof entry, ruby->variable.at))
        return false;
    ruby->variable.at += sizeof entry;
    ruby->variable.left--;
    if (entry.key != ruby->variable.id || entry.hash == -1ULL) /* which marks a deleted one */
        return true;
    ruby->variable.value = entry.value;
    return false;
}

/* `left` is a shape's id, and `at` the array of values. Each shape adds a variable to its parent.
 */
__noinline int ruby_pass_shape(void)
{
    struct ruby_walk *ruby = ruby_walk();
    struct {
        __u64 edges, id;
        __u32 count, capacity, type, parent;
    } shape;
    _Static_assert(sizeof shape == RUBY_SHAPE_BYTES, "rb_shape_t");
    if (!ruby || ruby->variable.left == -1U ||
        !ruby_read(ruby, &shape, sizeof shape,
                   ruby->process.shapes + ruby->variable.left * sizeof shape))
        return false;
    ruby->variable.left = shape.parent;
    if (shape.id != ruby->variable.id)
        return true;
    ruby->variable.value = ruby_word(ruby, ruby->variable.at + (shape.count - 1) * sizeof(__u64));
    return false;
}

/* For the class in `object`, at `address`: puts its name, or else the object whose singleton class
 * it is, in `variable.value`. That is 0 if it has none. */
static __always_inline void ruby_find_class_field(struct ruby_walk *ruby, __u64 address,
                                                  bool wants_name)
{
    const struct ruby_layout *layout = &ruby->process.layout;
    ruby->variable.id = wants_name ? ruby->process.name_id : ruby->process.object_id;
    ruby->variable.value = 0;
    if (layout->class_store == RUBY_CLASS_FIELDS) {
        __u64 offset = wants_name ? layout->class_name : layout->class_object;
        ruby->variable.value = ruby_word(ruby, address + offset);
    } else if (layout->class_store == RUBY_CLASS_SHAPE) {
        ruby->variable.at = ruby->object.array_items; /* iv_ptr */
        ruby->variable.left = ruby->object.flags >> 32;
        REPEAT(RUBY_SEARCHED_VARIABLES, ruby_pass_shape());
    } else {
        __u64 table = ruby_word(ruby, ruby->object.string_bytes + 8); /* ptr->iv_tbl */
        struct {
            __u64 first, end, entries;
        } span;
        if (!table || !ruby_read(ruby, &span, sizeof span, table + 32))
            return;
        ruby->variable.at = span.entries + span.first * 24;
        ruby->variable.left = span.end - span.first;
        REPEAT(RUBY_SEARCHED_VARIABLES, ruby_pass_table_entry());
    }
}

static __always_inline bool ruby_is_singleton(const struct ruby_walk *ruby)
{
    return (ruby->object.flags & RUBY_TYPE_MASK) == RUBY_CLASS &&
           ruby->object.flags >> (ruby->process.layout.singleton_bit & 63) & 1;
}

/* Appends the name that Ruby's backtraces put before the methods of `owner`, and returns whether
 * there is one. An anonymous class has none, and nor has the singleton class of a plain object. */
__noinline int ruby_copy_owner(__u64 owner)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    __u32 type = ruby_read_object(ruby, owner);
    if (ruby_is_singleton(ruby)) {
        ruby->record.is_singleton = true;
        ruby_find_class_field(ruby, owner, false);
        owner = ruby->variable.value;
        type = ruby_is_pointer(owner) ? ruby_read_object(ruby, owner) : 0;
    }
    ruby->failed |= type == RUBY_MOVED;
    ruby->variable.value = 0;
    if (type == RUBY_CLASS || type == RUBY_MODULE)
        ruby_find_class_field(ruby, owner, true);

    __u64 name = ruby->variable.value;
    if (ruby_is_pointer(name)) {
        ruby_read_object(ruby, name);
        ruby_copy_string(name, RUBY_NAME_BYTES);
        /* Inside an anonymous class, a name starts with that one's address. */
        if (ruby->record.text[0] && ruby->record.text[0] != '#')
            return true;
    }
    ruby->record.text_size = ruby->record.is_singleton = 0;
    ruby_end_text(ruby, 0);
    return false;
}
