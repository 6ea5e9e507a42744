/* Gives each line of a PHP function an id, and sends its names once.
 *
 * Without OPcache each request compiles its scripts anew, into the memory of the last one's. So no
 * address counts: an id is a hash of the very text that is sent, and all processes of a target
 * share it. */
#pragma once

#include "bpf/php_walk.bpf.h"
#include "bpf/ring.bpf.h"

#define PHP_SENT_PLACES 65536

/* A target's share of the ring and of the agent's cache, and what waking the agent counts as. */
#define PHP_PLACES_PER_SECOND 1024
#define PHP_PLACES_FOR_A_WAKE 32

/* Where the main loop keeps its frame and its op, if GCC built it. */
#ifdef __TARGET_ARCH_arm64
#define PHP_FRAME_REGISTER 27
#define PHP_OP_REGISTER 28
#else
#define PHP_FRAME_REGISTER 1 /* r14 */
#define PHP_OP_REGISTER 0    /* r15 */
#endif

/* Secret, so that no process can forge another's ids. The agent changes it to have all sent anew.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} php_seed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PHP_SENT_PLACES);
    __type(key, __u32);
    __type(value, __u64);
} php_sent SEC(".maps");

struct php_allowance {
    __u32 second, spent;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, struct php_allowance);
} php_allowances SEC(".maps");

/* CPUs that race here can only overspend a little. */
static __always_inline bool php_spend(const struct walk *walk, __u32 places)
{
    __u32 slot = walk->sample.header.target % MAX_TARGETS, second = walk->sample.header.time >> 30;
    struct php_allowance *allowance = bpf_map_lookup_elem(&php_allowances, &slot);
    if (!allowance)
        return false;
    if (allowance->second != second)
        *allowance = (struct php_allowance){second};
    if (allowance->spent >= PHP_PLACES_PER_SECOND)
        return false;
    allowance->spent += places;
    return true;
}

static __always_inline __u64 php_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash ^ hash >> 32;
}

static __always_inline bool php_read(struct php_walk *php, void *to, __u32 size, __u64 address)
{
    if (!read_user(to, size, address))
        return true;
    php->missing = address;
    return false;
}

static __always_inline __u64 php_field(const struct php_walk *php, __u8 offset)
{
    return *(const __u64 *)&php->function[offset & ~7];
}

static __always_inline __u32 php_int_field(const struct php_walk *php, __u8 offset)
{
    return *(const __u32 *)&php->function[offset & ~3];
}

/* Copies the string at `address`, or an empty one for 0, to the record. */
__noinline int php_take_text(__u64 which, __u64 address)
{
    struct php_walk *php = php_walk();
    KEEP_IN_REGISTER(which);
    if (!php || which >= PHP_TEXT_COUNT)
        return false;
    if (php->text_addresses[which] == address)
        return true;
    php->text_addresses[which] = php->text_hashes[which] = php->record.sizes[which] = 0;
    if (!address)
        return true;

    /* Freeing a string writes over its type. */
    struct php_string head;
    if (!php_read(php, &head, sizeof head, address) || (head.type & 15) != PHP_STRING_TYPE)
        return false;
    __u64 size = head.length, *text = php->record.texts[which];
    KEEP_IN_REGISTER(size);
    if (size >= PHP_TEXT_BYTES)
        size = PHP_TEXT_BYTES - 1;
    KEEP_IN_REGISTER(size);
    size %= PHP_TEXT_BYTES;
    text[size / sizeof *text] = 0;
    if (!php_read(php, text, size, address + sizeof head)) {
        php->missing += size - 1; /* its start was readable */
        return false;
    }
    __u64 hash = php->salt;
#pragma nounroll
    for (__u64 i = 0; i < PHP_TEXT_BYTES / sizeof *text; i++) {
        __u64 left = size - i * sizeof *text;
        KEEP_IN_REGISTER(left); /* Linux 5.10 would not see that a loop up to `size` ends */
        hash = php_mix(hash, text[i]);
        if (left < sizeof *text)
            break;
    }
    php->text_addresses[which] = address;
    php->text_hashes[which] = hash;
    php->record.sizes[which] = size;
    return true;
}

/* The current op of the frame at `address`, or 0. The main loop writes its op to a frame only where
 * it may be needed, so a new frame has whatever was there before. */
static __always_inline __u64 php_op(const struct walk *walk, struct php_walk *php, __u64 address)
{
    const struct php_layout *layout = &php->process.layout;
    struct php_range ops = {php_field(php, layout->ops),
                            (__u64)php_int_field(php, layout->op_count) * PHP_OP_BYTES};
    __u64 op = walk->registers[PHP_OP_REGISTER];
    if (walk->registers[PHP_FRAME_REGISTER] != address || !php_has(&ops, op) ||
        (op - ops.start) % PHP_OP_BYTES)
        op = php->frame.op;
    return php_has(&ops, op) && (op - ops.start) % PHP_OP_BYTES == 0 ? op : 0;
}

/* Fills in the record for `frame`, which is at `address`. */
__noinline int php_describe(__u64 address)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php)
        return false;
    const struct php_layout *layout = &php->process.layout;
    struct php_place_record *record = &php->record;

    /* A built-in function is shorter, and may end a mapping. */
    __u64 function = php->frame.function, size = (layout->first_line + 4) % PHP_FUNCTION_BYTES;
    if (read_user(php->function, size, function)) {
        if (!php_read(php, php->function, PHP_FUNCTION_CLASS + sizeof(__u64), function))
            return false;
        if (php->function[0] != PHP_BUILT_IN) {
            php->missing = function + size - 1;
            return false;
        }
    }
    record->type = php->function[0];
    bool has_source = record->type == PHP_COMPILED || record->type == PHP_EVALUATED;
    if (!has_source && record->type != PHP_BUILT_IN)
        return false;
    __u64 name = php_field(php, PHP_FUNCTION_NAME), class = php_field(php, PHP_FUNCTION_CLASS);
    __u64 class_name = 0;
    if (name && class && !php_read(php, &class_name, sizeof class_name, class + PHP_CLASS_NAME))
        return false;
    record->is_entry = !name && !php->frame.caller;
    record->first_line = has_source ? php_int_field(php, layout->first_line) : 0;
    record->line = 0;
    __u64 op = has_source ? php_op(walk, php, address) : 0;
    if (op && !php_read(php, &record->line, sizeof record->line, op + PHP_OP_LINE))
        return false;
    return php_take_text(PHP_NAME, name) && php_take_text(PHP_CLASS, class_name) &&
           php_take_text(PHP_FILE, has_source ? php_field(php, layout->file) : 0);
}

/* Sets the record's id. False if the agent cannot be told of it. */
__noinline int php_announce(void)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php)
        return false;
    struct php_place_record *record = &php->record;
    __u64 hash = php_mix(php->salt, (__u64)record->first_line << 32 | record->line);
    hash = php_mix(hash, record->type << 1 | record->is_entry);
#pragma unroll
    for (int i = 0; i < PHP_TEXT_COUNT; i++)
        hash = php_mix(hash, php->text_hashes[i]);
    record->id = hash >> (64 - WORD_KIND_SHIFT);

    __u32 slot = hash % PHP_SENT_PLACES;
    __u64 *sent = bpf_map_lookup_elem(&php_sent, &slot);
    if (!sent)
        return false;
    if (*sent == hash)
        return true;
    if (!php_spend(walk, 1))
        return false;
    record->header = (struct record_header){.type = RECORD_RUNTIME, .subject = RUNTIME_PHP};
    __u64 size = offsetof(struct php_place_record, texts[PHP_FILE]) +
                 record->sizes[PHP_FILE] % PHP_TEXT_BYTES;
    if (!send_record(record, size, false))
        return false;
    *sent = hash;
    return true;
}

/* Appends a word for `frame`, which is at `address`. False if it is known to have no source. */
__noinline int php_push_frame(__u64 address)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    struct merge *merge = this_merge();
    if (!walk || !php || !merge)
        return false;
    php->missing = php->record.type = 0;
    bool described = php_describe(address), built_in = php->record.type == PHP_BUILT_IN;
    if (described && built_in && !php->record.sizes[PHP_NAME]) /* as at the bottom of a fiber */
        return false;
    if (described && php_announce()) {
        merge_push(merge, FRAME_WORD(WORD_PHP, php->record.id));
    } else {
        /* A worker has not touched every page that OPcache shares. The agent can. */
        __u64 page = WORD_VALUE(php->missing) & -PAGE_BYTES;
        merge_push(merge, FRAME_WORD(WORD_PHP_UNREAD, page));
        if (page && !walk->urgent)
            walk->urgent = php_spend(walk, PHP_PLACES_FOR_A_WAKE);
    }
    return !built_in;
}
