#include "tests/replay/player/kernel.h"

#include <dlfcn.h>

#include "agent/runtimes/common/architecture.h"
#include "tests/replay/player/maps.h"

BPF_IMAGE_BYTES(NATIVE_BYTES) =
#include "bpf/native.inc"
    ;
const Walker NATIVE_WALKER = {RUNTIME_NONE, "unwind_tables", "", BPF_IMAGE(NATIVE_BYTES)};

struct Programs {
    const char *architecture;
    WalkFunction *walkers[RUNTIME_KIND_COUNT];
    GPtrArray *records;
};

static Programs kernel;

Programs *kernel_new(const char *architecture)
{
    kernel = (Programs){architecture};
    programs_add_walker(&kernel, &NATIVE_WALKER);
    return &kernel;
}

void programs_free(Programs *programs)
{
    maps_free_all();
}

bool runtime_is_arm64(void)
{
    return g_str_equal(kernel.architecture, "arm64");
}

/* The library for bpf/x.bpf.c, whose programs are x_sample and so on, lies beside this program. */
static void *open_library(const struct bpf_object *object)
{
    const char *program = bpf_program__name(bpf_object__next_program(object, NULL));
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *path = g_strdup_printf("%s/%s/%.*s.so", folder, kernel.architecture,
                                            (int)(strrchr(program, '_') - program), program);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        g_error("%s", dlerror());
    return library;
}

/* Opening an object takes longer than a replay, and loads nothing. */
static struct bpf_object *definitions(const Walker *walker)
{
    static struct bpf_object *objects[RUNTIME_KIND_COUNT];
    if (!objects[walker->kind])
        objects[walker->kind] = bpf_object__open_mem(walker->image.bytes, walker->image.size, NULL);
    return objects[walker->kind];
}

bool programs_add_walker(Programs *programs, const Walker *walker)
{
    struct bpf_object *object = definitions(walker);
    void *library = open_library(object);
    struct bpf_map *map;
    bpf_object__for_each_map (map, object) {
        void *variable = dlsym(library, bpf_map__name(map));
        if (variable)
            maps_bind(map, variable);
    }
    programs->walkers[walker->kind] = dlsym(library, "replay_walk");
    return true;
}

bool programs_use_tables(const Programs *programs)
{
    return true;
}

const json_t *programs_losses(const Programs *programs)
{
    return NULL;
}

int programs_map(const Programs *programs, const char *name)
{
    return maps_find(name);
}

void programs_forget_recent(Programs *programs)
{
}

long replay_send(const void *record, __u64 size)
{
    g_ptr_array_add(kernel.records, g_bytes_new(record, size));
    return 0;
}

GPtrArray *kernel_sample(Programs *programs, const ReplayThread *thread)
{
    const struct process_code *code = maps_value("processes", thread->header.pid);
    programs->records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    programs->walkers[code->runtime.kind](thread, code);
    return g_steal_pointer(&programs->records);
}
