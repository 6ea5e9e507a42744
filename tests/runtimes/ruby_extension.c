/* A Ruby extension whose frames lie between Ruby's. It uses only calls that are the same in every
 * version, and so needs no headers. */
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

typedef unsigned long Value;

Value rb_define_module(const char *name);
void rb_define_singleton_method(Value object, const char *name, void *function, int arguments);
Value rb_yield(Value value);
Value rb_intern(const char *name);
Value rb_funcall_passing_block(Value object, Value method, int count, const Value *arguments);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *data, void *unblock, void *more);
void Init_native(void);

static volatile Value result;

static Value native_call(Value self)
{
    return result = rb_yield(self);
}

static Value native_each(Value self, Value list)
{
    return result = rb_funcall_passing_block(list, rb_intern("each_index"), 0, NULL);
}

static Value native_burn(Value self, Value rounds)
{
    for (Value left = rounds >> 1; left; left--)
        result = left;
    return self;
}

static void *unlocked(void *data)
{
    for (;;)
        result++;
    return data;
}

static Value native_burn_unlocked(Value self)
{
    rb_thread_call_without_gvl(unlocked, NULL, NULL, NULL);
    return self;
}

#ifdef __aarch64__
/* A method in generated code that enters and leaves as YJIT's does, for interpreters that were
 * built without it. In between it calls native_call. */
static void define_generated(Value module)
{
    static const struct {
        unsigned code[12];
        Value (*callee)(Value);
    } TEMPLATE = {
        {
            0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
            0x910003fd, /* mov x29, sp */
            0xf81f0ff3, /* str x19, [sp, -16]! */
            0xf81f0ff4, /* str x20, [sp, -16]! */
            0x58000110, /* ldr x16, callee */
            0xd63f0200, /* blr x16 */
            0xf84107f4, /* ldr x20, [sp], 16 */
            0xf84107f3, /* ldr x19, [sp], 16 */
            0x910003bf, /* mov sp, x29 */
            0xa8c17bfd, /* ldp x29, x30, [sp], 16 */
            0xd65f03c0, /* ret */
        },
        native_call,
    };
    char *code = mmap(NULL, sizeof TEMPLATE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, &TEMPLATE, sizeof TEMPLATE);
    __builtin___clear_cache(code, code + sizeof TEMPLATE);
    rb_define_singleton_method(module, "generated", code, 0);
}
#endif

void Init_native(void)
{
    Value module = rb_define_module("Native");
    rb_define_singleton_method(module, "call", native_call, 0);
    rb_define_singleton_method(module, "each", native_each, 1);
    rb_define_singleton_method(module, "burn", native_burn, 1);
    rb_define_singleton_method(module, "burn_unlocked", native_burn_unlocked, 0);
#ifdef __aarch64__
    define_generated(module);
#endif
}
