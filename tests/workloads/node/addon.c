/* A Node-API add-on with no frame pointers. Its `call` burns some CPU, and then calls its argument.
 * The interface is stable, so this declares what it uses and needs no headers. */
#include <stddef.h>

typedef void *Value;
typedef Value (*Callback)(void *env, void *info);

int napi_get_cb_info(void *env, void *info, size_t *count, Value *arguments, Value *self,
                     void **data);
int napi_call_function(void *env, Value self, Value function, size_t count, const Value *arguments,
                       Value *result);
int napi_create_function(void *env, const char *name, size_t length, Callback callback, void *data,
                         Value *result);
int napi_set_named_property(void *env, Value object, const char *name, Value value);
Value napi_register_module_v1(void *env, Value exports);

static __attribute__((noinline)) void addon_spin(void)
{
    for (volatile int i = 0; i < 2000000; i++)
        continue;
}

static Value addon_call(void *env, void *info)
{
    size_t count = 1;
    Value function, self, result = NULL;
    napi_get_cb_info(env, info, &count, &function, &self, NULL);
    addon_spin();
    napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

Value napi_register_module_v1(void *env, Value exports)
{
    Value function;
    napi_create_function(env, "call", 4, addon_call, NULL, &function);
    napi_set_named_property(env, exports, "call", function);
    return exports;
}
