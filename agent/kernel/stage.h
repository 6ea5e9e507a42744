/* The BPF objects that are loaded for one place where stacks are taken.
 *
 * Objects share the maps that have one name. A stage lies within the one before it, and shares that
 * one's maps too, but for its scratch space and its table of walkers: a timer can interrupt a
 * switch. Maps named wait_* start at the switches' stage, and page_* at the scans'. */
#pragma once

#include <bpf/libbpf.h>

#include "agent/kernel/traits.h"
#include "bpf/globals.h"

typedef enum {
    STAGE_TIMERS,
    STAGE_SWITCHES,
    STAGE_SCANS,
} StageKind;

/* One compiled file of bpf/. The build makes a string literal of x.bpf.c, in "bpf/x.inc". */
typedef struct {
    const char *bytes;
    size_t size;
} BpfImage;

#define BPF_IMAGE_BYTES(name) static const char name[] __attribute__((aligned(8)))
#define BPF_IMAGE(name)                                                                            \
    {                                                                                              \
        name, sizeof(name) - 1                                                                     \
    }

typedef struct Stage Stage;

Stage *stage_new(const KernelTraits *traits, bool use_tables);

/* The next kind of stage. It needs `outer` only while it loads. */
Stage *stage_new_within(const Stage *outer);

/* Detaches and unloads all that it has loaded. */
void stage_free(Stage *stage);

/* Loads those of the image's programs whose names have one of the `endings`, a list that ends with
 * NULL, and attaches none. The result is the stage's. If that fails, the stage is as it was. */
struct bpf_object *stage_load(Stage *stage, const BpfImage *image, const char *const *endings,
                              GError **error);

/* Loads the one program with that ending. */
struct bpf_program *stage_load_one(Stage *stage, const BpfImage *image, const char *ending,
                                   GError **error);

/* Attaches the program where its section says, until the stage is freed. */
struct bpf_link *stage_attach(Stage *stage, struct bpf_program *program, GError **error);

bool stage_attach_tracepoints(Stage *stage, struct bpf_object *object, GError **error);

/* Loads the walker's program for timers or for switches, and has it called for that kind. */
bool stage_add_walker(Stage *stage, enum runtime_kind kind, const BpfImage *image, GError **error);

/* The descriptor of a map that one of the stage's objects has. */
int stage_map(const Stage *stage, const char *name);

/* The programs' variables, once there are programs. They last as long as the stage. */
struct shared *stage_shared(const Stage *stage);

const KernelTraits *stage_traits(const Stage *stage);

/* The line of a verifier's log that says why it refused, or "". */
char *verifier_reason(const char *log);
