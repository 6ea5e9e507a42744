#include "agent/runtimes/dotnet/modules.h"

#define IDLE_MICROSECONDS (5 * G_TIME_SPAN_MINUTE)
#define BRIEF_IDLE_MICROSECONDS (20 * G_TIME_SPAN_SECOND)
#define SWEEP_MICROSECONDS (5 * G_TIME_SPAN_SECOND)
#define PROC_BYTES_FOR_A_PEEK 64

typedef struct {
    ModuleKey key;
    ModuleFile file;
    Quota *quota;
    uint32_t payer; /* a target */
    int64_t used;
} Module;

static guint key_hash(const void *data)
{
    const ModuleKey *key = data;
    return dotnet_mix(dotnet_mix(key->owner, key->address), key->number);
}

static gboolean key_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(ModuleKey)) == 0;
}

static void module_free(void *data)
{
    Module *module = data;
    quota_give_back(module->quota, module->payer, 1);
    g_clear_pointer(&module->file.binary, binary_unref);
    g_free(module);
}

GHashTable *modules_new(void)
{
    return g_hash_table_new_full(key_hash, key_equal, module_free, NULL);
}

static uint64_t allocator_of(Clr *clr, uint64_t module)
{
    return peek_pointer(&clr->memory, module + clr->layout.kernel.module_allocator);
}

ModuleKey modules_key(Clr *clr, uint64_t address, bool may_be_unloaded)
{
    if (!may_be_unloaded)
        return (ModuleKey){clr->serial, address};
    uint64_t number = allocator_of(clr, address) + clr->layout.kernel.allocator_number;
    return (ModuleKey){clr->serial, address, peek_pointer(&clr->memory, number) + 1};
}

/* Its file is unmapped once nothing refers to its allocator, and its own memory is freed later. */
static bool is_loaded(Clr *clr, ModuleKey key)
{
    return !key.number ||
           (peek_number(&clr->memory,
                        allocator_of(clr, key.address) + clr->layout.allocator_references, 4) &&
            modules_key(clr, key.address, true).number == key.number);
}

/* A module that is there both before and after has kept its file mapped in between. */
static Module *open_module(const RuntimeProcess *process, Clr *clr, ModuleKey key)
{
    Quota *quota = &clr->node->module_quota;
    if (!quota_room(quota, process->target) || !process_memory_refill(&clr->memory))
        return NULL;
    clr->memory.failed = false;
    uint64_t image = peek_pointer(&clr->memory, key.address + clr->layout.module_image);
    if (clr->memory.failed || !is_loaded(clr, key))
        return NULL;
    Module module = {key, module_file_open(process, image), quota, process->target};
    /* From .NET 9 on, only a dynamic assembly has no image. */
    module.file.is_emitted = !image || (module.file.is_emitted && clr->layout.image_is_name);
    clr->memory.reads_left -= (double)module.file.work / PROC_BYTES_FOR_A_PEEK;
    if (!is_loaded(clr, key))
        g_clear_pointer(&module.file.binary, binary_unref);
    quota_take(quota, module.payer, 1);
    Module *kept = g_memdup2(&module, sizeof module);
    g_hash_table_add(clr->node->modules, kept);
    return kept;
}

const ModuleFile *modules_find(const RuntimeProcess *process, ModuleKey key)
{
    Clr *clr = process->state;
    Module *module = g_hash_table_lookup(clr->node->modules, &key);
    if (!module && !(module = open_module(process, clr, key)))
        return NULL;
    /* One that could not be opened is tried again once it has been swept. */
    if (module->file.binary || module->file.is_emitted || !module->used)
        module->used = g_get_monotonic_time();
    return &module->file;
}

static gboolean is_idle(void *key, void *value, void *now)
{
    const Module *module = value;
    bool stays = !module->key.number && (module->file.binary || module->file.is_emitted);
    return *(int64_t *)now - module->used > (stays ? IDLE_MICROSECONDS : BRIEF_IDLE_MICROSECONDS);
}

void modules_sweep(Clrs *node)
{
    int64_t now = g_get_monotonic_time();
    if (now - node->modules_swept < SWEEP_MICROSECONDS)
        return;
    node->modules_swept = now;
    g_hash_table_foreach_remove(node->modules, is_idle, &now);
}

static gboolean has_owner(void *key, void *value, void *clr)
{
    return ((const ModuleKey *)key)->owner == ((const Clr *)clr)->serial;
}

void modules_forget(const Clr *clr)
{
    g_hash_table_foreach_remove(clr->node->modules, has_owner, (void *)clr);
}
