/* Names frames from a small imitation of a JVM in this process, whose memory is then reused. */
#include <unistd.h>

#include "agent/runtimes/hotspot/java_frames.h"
#include "tests/unit/support/test.h"

typedef struct {
    uint16_t length;
    char body[30];
} Symbol;

typedef struct {
    const void *holder;
    uint32_t length;
    uint16_t source_file;
    const Symbol *entries[3];
} Pool;

typedef struct {
    const Pool *pool;
    uint32_t words;
    uint16_t code_size, name;
    uint64_t flags;
    uint8_t code[8], lines[8];
} Constant;

/* It serves as the Method and as its class. */
typedef struct {
    const Constant *constant_at;
    const Symbol *class_name;
    Constant constant;
    Pool pool;
    Symbol symbols[3];
} Method;

typedef struct {
    uint64_t vtable, oop_maps;
    const Method *method;
    uint64_t deopt_handler, id;
} Code;

typedef struct {
    const char *holder, *name, *file;
    uint8_t line; /* below 8 */
} Source;

static const struct hotspot_layout LAYOUT = {
    .blob_oop_maps = offsetof(Code, oop_maps),
    .nmethod_size = sizeof(Code),
    .nmethod_id = offsetof(Code, id),
    .nmethod_method = offsetof(Code, method),
    .deopt_handler.pointer = offsetof(Code, deopt_handler),
    .const_size = offsetof(Constant, code),
    .const_code_size = offsetof(Constant, code_size),
    .const_words = offsetof(Constant, words),
    .const_name = offsetof(Constant, name),
    .pool_size = offsetof(Pool, entries),
    .pool_length = offsetof(Pool, length),
    .pool_source_file = offsetof(Pool, source_file),
    .class_name = offsetof(Method, class_name),
    .symbol_body = offsetof(Symbol, body),
};

static const Source FIRST = {"shop/Cart", "add", "Cart.java", 3};
static const Source OTHERS[] = {
    {"ship/Cart", "add", "Cart.java", 3},
    {"shop/Cart", "pay", "Cart.java", 3},
    {"shop/Cart", "add", "Shop.java", 3},
    {"shop/Cart", "add", "Cart.java", 4},
};

typedef struct {
    Jvm jvm;
    Method method;
    Code code;
} World;

static int set_up(void **state)
{
    World *world = *state = g_new0(World, 1);
    world->jvm = (Jvm){
        .description = {17, .kernel.layout = LAYOUT,
                        .naming.const_flags = offsetof(Constant, flags)},
        .memory = process_memory_open(getpid(), 1),
        .cache = frame_cache_new(1 << 20),
    };
    return 0;
}

static int tear_down(void **state)
{
    World *world = *state;
    process_memory_close(&world->jvm.memory);
    frame_cache_free(world->jvm.cache);
    g_free(world);
    return 0;
}

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size)
{
    __u64 words[4] = {0};
    memcpy(words, bytes, size);
    return hotspot_mix_text(hash, words, size);
}

/* Puts a method in place of the last, and returns its tag. */
static uint32_t load(Method *method, Source source)
{
    Symbol *symbols = method->symbols;
    *method = (Method){
        &method->constant,
        &symbols[0],
        {&method->pool, sizeof(Constant) / 8, 8, .name = 1, .flags = 1, .lines = {source.line}},
        {method, 3, .source_file = 2, {NULL, &symbols[1], &symbols[2]}},
    };
    const char *texts[] = {source.holder, source.name, source.file};
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        symbols[i].length = g_strlcpy(symbols[i].body, texts[i], sizeof symbols[i].body);
        hash = mix_bytes(hash, texts[i], symbols[i].length);
    }
    return mix_bytes(hash, method->constant.lines, sizeof method->constant.lines);
}

static uint32_t install(World *world, Code code)
{
    struct hotspot_header header = {0};
    world->code = code;
    memcpy(&header, &code, sizeof code);
    return hotspot_code_tag(&LAYOUT, &header);
}

static const char *interpreted(World *world, uint32_t tag)
{
    uint64_t word = FRAME_WORD(WORD_HOTSPOT_INTERPRETED, (uint64_t)&world->method);
    return java_frames_find(&world->jvm, word, HOTSPOT_DETAIL(tag, 0));
}

static const char *compiled(World *world, uint32_t tag)
{
    uint64_t word = FRAME_WORD(WORD_HOTSPOT_COMPILED, (uint64_t)&world->code);
    return java_frames_find(&world->jvm, word, HOTSPOT_DETAIL(tag, HOTSPOT_NO_POSITION));
}

static void test_a_method_is_not_named_after_one_that_differs_in_anything_shown(void **state)
{
    World *world = *state;
    uint32_t tag = load(&world->method, FIRST);
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++) {
        load(&world->method, OTHERS[i]);
        assert_null(interpreted(world, tag));
    }
}

static void test_a_method_that_comes_back_is_named_and_stays_so(void **state)
{
    static const char frames[] = "shop.Cart.add\0Cart.java\0003\0";
    World *world = *state;
    uint32_t tag = load(&world->method, FIRST);
    load(&world->method, OTHERS[1]);
    assert_null(interpreted(world, tag));
    load(&world->method, FIRST);
    assert_memory_equal(interpreted(world, tag), frames, sizeof frames);
    uint32_t next_tag = load(&world->method, OTHERS[1]);
    assert_string_equal(interpreted(world, next_tag), "shop.Cart.pay");
    assert_memory_equal(interpreted(world, tag), frames, sizeof frames);
}

static void test_freed_code_has_no_name_though_its_compile_id_remains(void **state)
{
    World *world = *state;
    const Method *method = &world->method;
    const Code live = {.vtable = 1, .oop_maps = 2, method, .deopt_handler = 3, .id = 4};
    const Code remains[] = {
        {1, 0, method, 3, 4}, /* freed, or lying inside a larger blob */
        {9, 2, method, 3, 4}, /* under a new nmethod's base classes */
        {1, 2, method, 0, 4}, /* under one that lacks only its id */
        {1, 2, method, 3, 5}, /* replaced */
    };
    load(&world->method, FIRST);
    uint32_t tag = install(world, live);
    assert_string_equal(compiled(world, tag), "shop.Cart.add");

    load(&world->method, OTHERS[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(remains); i++) {
        world->jvm.serial++; /* as if it had never been read */
        install(world, remains[i]);
        assert_string_equal(compiled(world, tag), "");
    }
}

#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_WORLD(test_a_method_is_not_named_after_one_that_differs_in_anything_shown),
        IN_A_WORLD(test_a_method_that_comes_back_is_named_and_stays_so),
        IN_A_WORLD(test_freed_code_has_no_name_though_its_compile_id_remains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
