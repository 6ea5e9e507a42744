#include "collector/store/clickhouse/dictionary.h"

#include "collector/memory/budget.h"
#include "lib/profile/intern.h"

#define MAX_KEPT 256
#define HASHES_PER_QUERY 200000
#define KIND_COUNT (NAME_FRAME + 1)

/* The names of one kind. */
typedef struct {
    InternArray hashes;
    GArray *ids; /* of uint32_t, in the same order */
    GArray *wanted;
} Known;

struct Dictionary {
    GBytes *services;
    StackTable *table;
    Known known[KIND_COUNT];
    Reading *reading;
    bool incomplete; /* it stands in for a name that may yet arrive, so it is not kept */
    size_t bytes;
};

struct Dictionaries {
    GMutex lock;
    GQueue idle; /* the last used first */
    size_t bytes;
};

static Dictionary *dictionary_new(GBytes *services)
{
    Dictionary *dictionary = g_new(Dictionary, 1);
    *dictionary = (Dictionary){g_bytes_ref(services), stack_table_new()};
    for (unsigned i = 0; i < KIND_COUNT; i++)
        dictionary->known[i] = (Known){INTERN_ARRAY_OF(uint64_t),
                                       g_array_new(FALSE, FALSE, sizeof(uint32_t)), numbers_new()};
    return dictionary;
}

static void dictionary_free(void *data)
{
    Dictionary *dictionary = data;
    for (unsigned i = 0; i < KIND_COUNT; i++) {
        intern_clear(&dictionary->known[i].hashes);
        g_array_unref(dictionary->known[i].ids);
        g_array_unref(dictionary->known[i].wanted);
    }
    g_bytes_unref(dictionary->services);
    stack_table_unref(dictionary->table);
    g_free(dictionary);
}

static void shrink(Dictionaries *all, size_t room)
{
    while (all->bytes > room || all->idle.length > MAX_KEPT) {
        Dictionary *oldest = g_queue_pop_tail(&all->idle);
        all->bytes -= oldest->bytes;
        dictionary_free(oldest);
    }
}

/* Nothing reserves memory under this lock. */
static void reclaim(void *data)
{
    Dictionaries *all = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    shrink(all, 0);
}

Dictionaries *dictionaries_new(void)
{
    Dictionaries *dictionaries = g_new0(Dictionaries, 1);
    memory_add_reclaimer(reclaim, dictionaries);
    return dictionaries;
}

void dictionaries_free(Dictionaries *dictionaries)
{
    memory_remove_reclaimer(reclaim, dictionaries);
    g_queue_clear_full(&dictionaries->idle, dictionary_free);
    g_free(dictionaries);
}

size_t dictionaries_bytes(Dictionaries *dictionaries)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dictionaries->lock);
    return dictionaries->bytes;
}

static int compare_services(const void *dictionary, const void *services)
{
    return g_bytes_compare(((const Dictionary *)dictionary)->services, services);
}

Dictionary *dictionary_take(Reading *reading)
{
    Dictionaries *all = reading->store->dictionaries;
    g_autoptr(GBytes) services =
        g_bytes_new(reading->services->data, reading->services->len * sizeof(uint64_t));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    GList *link = g_queue_find_custom(&all->idle, services, compare_services);
    Dictionary *dictionary = link ? link->data : dictionary_new(services);
    if (link)
        g_queue_delete_link(&all->idle, link);
    all->bytes -= dictionary->bytes;
    dictionary->reading = reading;
    return dictionary;
}

void dictionary_give_back(Dictionary *dictionary)
{
    Dictionaries *all = dictionary->reading->store->dictionaries;
    dictionary->bytes = stack_table_bytes(dictionary->table);
    for (Known *known = dictionary->known; known < dictionary->known + KIND_COUNT; known++) {
        dictionary->bytes += intern_bytes(&known->hashes) + known->ids->len * sizeof(uint32_t);
        g_array_unref(known->wanted);
        known->wanted = numbers_new();
    }
    if (dictionary->incomplete || dictionary->bytes > memory_share(SHARE_QUERY_CACHE)) {
        dictionary_free(dictionary);
        return;
    }

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all->lock);
    g_queue_push_head(&all->idle, dictionary);
    all->bytes += dictionary->bytes;
    shrink(all, memory_share(SHARE_QUERY_CACHE));
}

StackTable *dictionary_table(const Dictionary *dictionary)
{
    return dictionary->table;
}

void dictionary_want(Dictionary *dictionary, NameKind kind, uint64_t hash)
{
    Known *known = &dictionary->known[kind];
    if (hash > SNAPSHOT_COUNT_STACK && intern_find(&known->hashes, &hash) == INTERN_MISSING)
        numbers_add(known->wanted, hash);
}

uint32_t dictionary_id(Dictionary *dictionary, NameKind kind, uint64_t hash)
{
    Known *known = &dictionary->known[kind];
    if (!hash)
        return 0;
    uint32_t place = intern_find(&known->hashes, &hash);
    if (place != INTERN_MISSING)
        return g_array_index(known->ids, uint32_t, place);

    if (!dictionary->incomplete && !dictionary->reading->error)
        store_warn(dictionary->reading->query,
                   "ClickHouse lacks the names of some stacks, which show as " MISSING_FRAME_NAME
                   ": a replica may be behind");
    dictionary->incomplete = true;
    if (kind == NAME_LABEL_SET)
        return NO_LABELS;
    FrameId frame =
        stack_table_add_named_frame(dictionary->table, MISSING_FRAME_NAME, FRAME_NATIVE);
    return kind == NAME_FRAME ? frame : stack_table_push(dictionary->table, STACK_ROOT, frame);
}

static uint64_t frame_at(Slice stack, size_t depth)
{
    uint64_t hash;
    memcpy(&hash, stack.bytes + depth * sizeof hash, sizeof hash);
    return hash;
}

static uint32_t read_name(Dictionary *dictionary, NameKind kind, Slice data)
{
    if (kind != NAME_STACK)
        return (kind == NAME_FRAME ? frame_read : label_set_read)(dictionary->table, data);
    StackId stack = STACK_ROOT;
    for (size_t i = data.length / sizeof(uint64_t); i-- > 0;)
        stack = stack_table_push(dictionary->table, stack,
                                 dictionary_id(dictionary, NAME_FRAME, frame_at(data, i)));
    return stack;
}

static void learn(Dictionary *dictionary, NameKind kind, Rows *rows)
{
    Known *known = &dictionary->known[kind];
    Reading *reading = dictionary->reading;
    while (reading_next(reading, rows)) {
        uint64_t hash = rows_unsigned(rows);
        uint32_t id = read_name(dictionary, kind, rows_bytes(rows));
        if (intern_add(&known->hashes, &hash) == known->ids->len)
            g_array_append_val(known->ids, id);
        store_check_tables(&reading->store->base.limits, stack_table_bytes(dictionary->table),
                           &reading->error);
    }
}

/* Fetches some of the wanted names; NULL once none are left. */
static Rows *fetch(Dictionary *dictionary, NameKind kind)
{
    Reading *reading = dictionary->reading;
    GArray *wanted = dictionary->known[kind].wanted;
    unsigned count = MIN(wanted->len, HASHES_PER_QUERY);
    if (!count)
        return NULL;
    g_autoptr(GArray) some = g_array_append_vals(
        numbers_new(), &g_array_index(wanted, uint64_t, wanted->len - count), count);
    g_array_set_size(wanted, wanted->len - count);
    g_autofree char *among = sql_in("hash", some);
    return reading_select(reading, "ns",
                          "SELECT hash, any(data) FROM names PREWHERE %s AND %s GROUP BY hash",
                          reading_names(reading, kind, reading->services), among);
}

static void load_kind(Dictionary *dictionary, NameKind kind)
{
    numbers_distinct(dictionary->known[kind].wanted);
    for (Rows *rows; (rows = fetch(dictionary, kind)); rows_free(rows))
        learn(dictionary, kind, rows);
}

/* `stacks` is a copy, so that the rows can be read again. */
static void load_frames(Dictionary *dictionary, Rows stacks)
{
    InternArray frames = INTERN_ARRAY_OF(uint64_t);
    while (rows_remain(&stacks)) {
        rows_unsigned(&stacks);
        Slice data = rows_bytes(&stacks);
        for (size_t i = 0; i < data.length / sizeof(uint64_t); i++)
            intern_add(&frames, &(uint64_t){frame_at(data, i)});
    }
    for (uint32_t i = 0; i < frames.count; i++)
        dictionary_want(dictionary, NAME_FRAME, ((const uint64_t *)frames.entries)[i]);
    intern_clear(&frames);
    load_kind(dictionary, NAME_FRAME);
}

void dictionary_load(Dictionary *dictionary)
{
    load_kind(dictionary, NAME_LABEL_SET);
    numbers_distinct(dictionary->known[NAME_STACK].wanted);
    for (Rows *rows; (rows = fetch(dictionary, NAME_STACK)); rows_free(rows)) {
        load_frames(dictionary, *rows);
        learn(dictionary, NAME_STACK, rows);
    }
}
