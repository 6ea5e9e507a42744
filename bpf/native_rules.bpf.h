/* Finds the unwind rule for an address: in a cache, or else through the process's mappings and the
 * binary's table. */
#pragma once

#include "bpf/walk.bpf.h"

/* Kinds of rule that no table holds. */
enum {
    UNWIND_UNMAPPED = 0x80, /* not in a file, as far as the agent has said: generated code */
    UNWIND_PENDING,         /* in a binary whose table is being built */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct process_code);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAPPING_POOL_SIZE);
    __type(key, __u32);
    __type(value, struct code_mapping);
} mappings SEC(".maps");

struct table {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct table_line));
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(max_entries, MAX_TABLES);
    __type(key, __u32);
    __array(values, struct table);
} tables SEC(".maps");

/* All CPUs share the cache without a lock. `check` mixes the key with the rule, so an entry that
 * is read while it is being written matches no key. */
struct cached_rule {
    __u64 check;
    __u64 rule[2];
    __u64 unused; /* keeps an entry within one cache line */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* for its page alignment */
    __uint(max_entries, 1);            /* set by the agent */
    __type(key, __u32);
    __type(value, struct cached_rule);
} rule_cache SEC(".maps");

static __always_inline const struct code_mapping *find_mapping(const struct process_code *code,
                                                               __u64 address)
{
    __u32 first = code->first_mapping, count = code->mapping_count;
    if (!count)
        return NULL;
    for (int step = 0; step < MAPPING_SEARCH_STEPS && count > 1; step++) {
        __u32 half = count / 2, middle = first + half;
        const struct code_mapping *mapping = bpf_map_lookup_elem(&mappings, &middle);
        if (!mapping)
            return NULL;
        first += half & ~((__s64)(address - mapping->start) >> 63);
        count -= half;
    }
    __u32 index = first;
    const struct code_mapping *mapping = bpf_map_lookup_elem(&mappings, &index);
    return mapping && address - mapping->start < mapping->size ? mapping : NULL;
}

static __always_inline const __u32 *table_words(void *table, __u32 index, __u32 alignment)
{
    __u32 line_number = index / TABLE_LINE_WORDS;
    const struct table_line *line = bpf_map_lookup_elem(table, &line_number);
    return line ? &line->words[index & (TABLE_LINE_WORDS - alignment)] : NULL;
}

/* The search steps have no branch on the data, which would double the verifier's work with each.
 * Global functions are verified once, whoever calls them. */
__noinline int search_table(__u32 table_id, __u32 address)
{
    void *table = bpf_map_lookup_elem(&tables, &table_id);
    if (!table)
        return false;
    const struct table_header *header = (const void *)table_words(table, 0, 1);
    if (!header)
        return false;
    __u32 page = (address >> TABLE_PAGE_BITS) - header->first_page;
    if (page >= header->page_count)
        return false;
    const __u32 *start = table_words(table, TABLE_LINE_WORDS + page, 1);
    const __u32 *end = table_words(table, TABLE_LINE_WORDS + page + 1, 1);
    if (!start || !end)
        return false;

    /* The row before the page's own holds at its start. */
    __u32 first = *start - 1, count = *end - first;
    __s64 offset = address & ((1 << TABLE_PAGE_BITS) - 1);
    for (int step = 0; step <= TABLE_PAGE_BITS && count > 1; step++) {
        __u32 half = count / 2;
        const __u32 *row = table_words(table, first + half, 1);
        if (!row)
            return false;
        __s64 distance = offset - (*row >> TABLE_RULE_BITS);
        KEEP_IN_REGISTER(distance);
        first += half & ~(distance >> 63);
        count -= half;
    }

    const __u32 *row = table_words(table, first, 1);
    if (!row || first < header->rows_start)
        return false;
    __u32 index = *row & ((1 << TABLE_RULE_BITS) - 1);
    const struct unwind_rule *found = (const void *)table_words(
        table, header->rules_start + index * TABLE_RULE_WORDS, TABLE_RULE_WORDS);
    if (!found)
        return false;
    struct walk *walk = this_walk();
    if (walk)
        walk->rule = *found;
    return true;
}

/* Sets the walk's rule, with no cache. */
__noinline int search_rule(__u64 address)
{
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    struct unwind_rule *rule = &walk->rule;
    *rule = (struct unwind_rule){.kind = UNWIND_NO_INFO};
    const struct code_mapping *mapping = find_mapping(&walk->code, address);
    if (!mapping) {
        rule->kind = UNWIND_UNMAPPED;
        return 0;
    }
    __u32 table = *(volatile __u32 *)&mapping->table;
    if (table == TABLE_PENDING)
        rule->kind = UNWIND_PENDING;
    else if (table != TABLE_NONE)
        search_table(table, address - mapping->start + mapping->elf_address);
    return 0;
}

static __always_inline __u64 cache_check(__u64 key, __u64 first, __u64 second)
{
    return key ^ (first * 0xc2b2ae3d27d4eb4fULL) ^ (second * 0x165667b19e3779f9ULL);
}

static __always_inline void find_shared_rule(struct walk *walk, __u64 key, __u64 address)
{
    __u32 slot = (key >> 40) & settings.rule_cache_mask;
    volatile struct cached_rule *cached = bpf_map_lookup_elem(&rule_cache, &slot);
    if (!cached)
        return;

    __u64 *rule = (__u64 *)&walk->rule;
    __u64 first = cached->rule[0], second = cached->rule[1];
    if (cached->check == cache_check(key, first, second)) {
        rule[0] = first;
        rule[1] = second;
        return;
    }
    search_rule(address);
    if (walk->rule.kind != UNWIND_PENDING) {
        cached->rule[0] = rule[0];
        cached->rule[1] = rule[1];
        cached->check = cache_check(key, rule[0], rule[1]);
    }
}

/* Sets walk->rule. */
static __always_inline void find_rule(struct walk *walk, __u64 address)
{
    __u64 key = (address + walk->code.serial * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
    struct recent_rule *recent = &walk->recent_rules[key >> (64 - RECENT_RULE_BITS)];
    if (recent->key == key) {
        walk->rule = recent->rule;
        return;
    }
    find_shared_rule(walk, key, address);
    /* Leaves vary far more than their callers, and would crowd them out. */
    if (walk->rule.kind != UNWIND_PENDING && !walk->interrupted)
        *recent = (struct recent_rule){key, walk->rule};
}
