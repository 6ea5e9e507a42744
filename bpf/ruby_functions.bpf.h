/* Turns a frame into a word. A function's id is a hash of its names, which are copied while the
 * frame keeps them alive. So it does not matter what the collector frees or moves afterwards.
 *
 * That takes some twenty reads. But Ruby gives each definition of a method a serial number that it
 * never gives again, so for a place in a method, or in one of its blocks, the word is remembered.
 */
#pragma once

#include "bpf/ring.bpf.h"
#include "bpf/ruby_names.bpf.h"

#define RUBY_SENT_FUNCTIONS 16384
#define RUBY_KNOWN_PLACES 32768

#define RUBY_INTERNAL_TYPE_MASK 0xf01f
#define RUBY_INTERNAL_ISEQ 0x701a

enum {
    RUBY_DEFINED_IN_RUBY,
    RUBY_DEFINED_IN_C,
    RUBY_DEFINITION_MASK = 15,
};

/* Types of iseq. That of an ensure clause is between these. */
enum {
    RUBY_TYPE_RESCUE = 4,
    RUBY_TYPE_EVAL = 6,
};

/* Words of rb_iseq_constant_body. */
enum {
    RUBY_CODE_TYPE_AND_SIZE = 0,
    RUBY_CODE_INSTRUCTIONS = 1,
    RUBY_CODE_PATH = 8,
    RUBY_CODE_LABEL = 10,
    RUBY_CODE_FIRST_LINE = 11,
    RUBY_CODE_WORDS = 23,
};

/* The index from an instruction to its entry in the table of lines is a rank structure. The first
 * positions have their ranks written out, and the others come in blocks with a bit for each. */
#define RUBY_LISTED_RANKS 54
#define RUBY_LISTED_RANK_BYTES 48
#define RUBY_LINE_ENTRY_BYTES 12

struct ruby_rank_block {
    __u32 rank, unused;
    __u64 word_ranks; /* 9 bits for each word of `bits` but the first */
    __u64 bits[8];
};

/* Secret, so that no process can forge another's ids. The agent changes it to have all sent anew.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} ruby_seed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, RUBY_SENT_FUNCTIONS);
    __type(key, __u32);
    __type(value, __u64);
} ruby_sent SEC(".maps");

/* All CPUs share these without a lock. `check` mixes the place with the word, so an entry that is
 * read while it is being written matches no place. */
struct ruby_place {
    __u64 check, word;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, RUBY_KNOWN_PLACES);
    __type(key, __u32);
    __type(value, struct ruby_place);
} ruby_places SEC(".maps");

static __always_inline __u64 ruby_code_word(const struct ruby_walk *ruby, __u64 offset)
{
    KEEP_IN_REGISTER(offset);
    return *(const __u64 *)((const __u8 *)ruby->code + (offset & 0xf8));
}

static __always_inline __u64 ruby_count_bits(__u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56;
}

/* How many entries of the table of lines start at or before `position`. */
__noinline int ruby_rank(__u64 index, __u64 position)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    if (position < RUBY_LISTED_RANKS)
        return ruby_word(ruby, index + position / 9 * sizeof(__u64)) >> position % 9 * 7 & 127;

    position -= RUBY_LISTED_RANKS;
    __u64 block = index + RUBY_LISTED_RANK_BYTES + position / 512 * sizeof(struct ruby_rank_block);
    __u64 word = position / 64 % 8, head[2];
    if (!ruby_read(ruby, head, sizeof head, block))
        return 0;
    __u64 bits = ruby_word(ruby, block + sizeof head + word * sizeof(__u64));
    return (__u32)head[0] + (word ? head[1] >> (word - 1) * 9 & 511 : 0) +
           ruby_count_bits(bits << (63 - position % 64));
}

/* Sets `line` for the frame, whose code is in `code`. False if its PC is not in that code: compiled
 * code stores it only before a call, and until then it is some earlier frame's. */
__noinline int ruby_find_line(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    ruby->line = ruby->record.first_line;
    __u64 position = (ruby->frame.pc - ruby->code[RUBY_CODE_INSTRUCTIONS]) / sizeof(__u64);
    if (position > ruby->code[RUBY_CODE_TYPE_AND_SIZE] >> 32)
        return false;
    __u64 table = ruby->process.layout.code_lines;
    __u32 count = ruby_code_word(ruby, table + 16), rank = count;
    if (count > 1) /* the PC is past the instruction that is running */
        rank = ruby_rank(ruby_code_word(ruby, table + 24), position - (position != 0));
    __u32 line = 0;
    if (rank - 1 < count)
        ruby_read(ruby, &line, sizeof line,
                  ruby_code_word(ruby, table) + (rank - 1ULL) * RUBY_LINE_ENTRY_BYTES);
    ruby->line = line ?: ruby->line;
    return true;
}

/* Sets `word` from the record and `line`, and sends the record unless the agent has it. */
__noinline int ruby_send_function(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby || ruby->failed)
        return false;
    struct ruby_function_record *record = &ruby->record;
    __u64 size = record->text_size;
    __u64 hash = ruby_mix(ruby->salt, (__u64)record->first_line << 16 | record->constant_size << 8 |
                                          record->is_singleton);
#pragma nounroll
    for (__u64 at = 0; at < RUBY_TEXT_BYTES && at < record->text_size; at += sizeof(__u64))
        hash = ruby_mix(hash, *(const __u64 *)&record->text[at]);

    record->header = (struct record_header){
        .type = RECORD_RUNTIME, .target = ruby->target, .subject = RUNTIME_RUBY};
    record->id = hash >> (64 - RUBY_ID_BITS);
    __u32 slot = hash % RUBY_SENT_FUNCTIONS;
    __u64 *sent = bpf_map_lookup_elem(&ruby_sent, &slot);
    KEEP_IN_REGISTER(size);
    if (!sent || size > RUBY_TEXT_BYTES ||
        (*sent != hash &&
         !send_record(record, offsetof(struct ruby_function_record, text) + size, false)))
        return false;
    *sent = hash;
    ruby->word = record->id << RUBY_LINE_BITS | (ruby->line <= RUBY_LINE_MASK ? ruby->line : 0);
    return true;
}

static __always_inline void ruby_begin_record(struct ruby_walk *ruby)
{
    struct ruby_function_record *record = &ruby->record;
    record->text_size = record->is_singleton = record->constant_size = record->first_line = 0;
    ruby->line = 0;
}

__noinline int ruby_describe_c_function(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    ruby_begin_record(ruby);
    ruby->lasting = ruby_copy_owner(ruby->method.owner);
    ruby_copy_symbol(ruby->definition.id);
    ruby_end_text(ruby, 0);
    return ruby_send_function();
}

/* Copies an iseq's body to `code`. */
__noinline int ruby_read_code(__u64 iseq)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    ruby_read_object(ruby, iseq);
    return !ruby->failed && (ruby->object.flags & RUBY_INTERNAL_TYPE_MASK) == RUBY_INTERNAL_ISEQ &&
           ruby_read(ruby, ruby->code, RUBY_CODE_WORDS * sizeof(__u64), ruby->object.length);
}

/* A string that is evaluated, like a rescue or ensure clause, is named as the code round it. */
__noinline int ruby_leave_nameless_code(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    __u32 type = ruby->code[RUBY_CODE_TYPE_AND_SIZE];
    __u64 parent = ruby_code_word(ruby, ruby->process.layout.code_method - sizeof(__u64));
    if (type < RUBY_TYPE_RESCUE || type > RUBY_TYPE_EVAL || !parent)
        return false;
    ruby->failed |= !ruby_read_code(parent);
    return !ruby->failed;
}

__noinline int ruby_describe_code(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby || !ruby_read_code(ruby->frame.iseq))
        return false;
    const struct ruby_layout *layout = &ruby->process.layout;
    ruby_begin_record(ruby);
    __u32 first_line = ruby->code[RUBY_CODE_FIRST_LINE] >> (layout->first_line_shift & 1);
    ruby->record.first_line = first_line <= RUBY_LINE_MASK ? first_line : 0;
    ruby->lasting = ruby_find_line() && !ruby->in_eval;
    __u64 path = ruby->code[RUBY_CODE_PATH];
    REPEAT(RUBY_NESTED_SCOPES, ruby_leave_nameless_code());

    if (ruby->definition.code &&
        (ruby->definition.type & RUBY_DEFINITION_MASK) == RUBY_DEFINED_IN_RUBY &&
        ruby->definition.code == ruby_code_word(ruby, layout->code_method)) {
        ruby->lasting &= ruby_copy_owner(ruby->method.owner) != 0;
    } else {
        ruby->lasting = false;
        ruby_end_text(ruby, 0);
    }
    ruby_read_object(ruby, ruby->code[RUBY_CODE_LABEL]);
    ruby->record.constant_size = ruby_copy_string(ruby->code[RUBY_CODE_LABEL], RUBY_NAME_BYTES);
    ruby_copy_file(path);
    return ruby_send_function();
}

/* Sets `word` for the frame in hand, unless its function cannot be read. */
static __always_inline bool ruby_find_word(struct ruby_walk *ruby, bool in_c)
{
    __u64 key =
        ruby_mix(ruby_mix(ruby->process_salt, ruby->definition.serial), ruby->definition.id);
    key = ruby_mix(ruby_mix(key, ruby->method.definition), ruby->method.owner);
    if (!in_c)
        key = ruby_mix(ruby_mix(key, ruby->frame.iseq), ruby->frame.pc);
    __u32 slot = key % RUBY_KNOWN_PLACES;
    volatile struct ruby_place *place = bpf_map_lookup_elem(&ruby_places, &slot);
    if (!place)
        return false;
    ruby->word = place->word;
    ruby->lasting = !ruby->in_eval && place->check == ruby_mix(key, ruby->word);
    if (ruby->lasting)
        return true;

    if (!(in_c ? ruby_describe_c_function() : ruby_describe_code()))
        return false;
    if (ruby->lasting) {
        ruby->learnt += settings.reads_copies;
        place->word = ruby->word;
        place->check = ruby_mix(key, ruby->word);
    }
    return true;
}
