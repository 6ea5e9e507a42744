/* What a language runtime implements. bpf/runtime_list.h lists the runtimes, and runtimes.c makes
 * every call, on the sampler's thread. A function that a runtime does not need may be NULL, other
 * than `detect` and `attach`. All that a process's memory and files hold is untrusted. */
#pragma once

#include "agent/kernel/programs.h"
#include "agent/process/address_space.h"
#include "agent/runtimes/common/architecture.h"

typedef struct Runtime Runtime;

#define FOR_EACH_RUNTIME(kind)                                                                     \
    for (enum runtime_kind kind = RUNTIME_NONE + 1; (kind) < RUNTIME_MIXED; (kind)++)

/* One runtime in one process. Samples hold references, so it can outlast the process. */
typedef struct {
    const Runtime *runtime;
    void *shared; /* from Runtime.start */
    pid_t pid;
    uint32_t target;
    AddressSpace *space;           /* as of the last change to its files */
    Binary *binary;                /* the runtime's own, or NULL; it has the per-binary facts */
    uint64_t bias;                 /* from an ELF address in `binary` to one in the process */
    uint64_t code_start, code_end; /* of the mapping that `detect` gave */

    /* The runtime sets these. */
    void *state;
    const char *language; /* at first, the runtime's */
    /* BPF finds it in walk->code, and a forked child starts with a copy. The key is given. Set the
     * kind once the runtime's map has that key. */
    struct runtime_link link;
    char *problem;        /* why its frames are missing, with the fix, for `status` and `why` */
    bool fallback_serves; /* so the problem is not reported */
    uint64_t epoch;       /* change it when words that were named may now mean something else */
} RuntimeProcess;

struct Runtime {
    const char *name;
    const char *language; /* if that is not its name */
    /* It names generated code that has no other runtime's word. So it stays out of a process that
     * another runtime reads, until a sample has such code. */
    bool is_fallback;
    /* Its BPF programs, or NULL. They are loaded before `start`, and need unwind tables. */
    const Walker *walker;
    unsigned max_processes; /* on a node, shared out by quota; 0 for no limit of its own */

    /* State for the whole node, made when the first process is detected. */
    void *(*start)(Programs *programs);
    void (*stop)(void *shared);

    /* The mapping of the runtime's code, or NULL. Asked whenever the process's files change or one
     * has been inspected. */
    const Mapping *(*detect)(const AddressSpace *space);

    /* Sets `link`, or `problem` if the version is unsupported. False to be called again in a
     * second, as for a runtime that is still starting. */
    bool (*attach)(RuntimeProcess *process);
    void (*detach)(RuntimeProcess *process); /* it has gone, or runs something else */
    void (*free_state)(void *state);         /* its last sample has been named */

    /* A RECORD_RUNTIME from the runtime's BPF part, with its header. */
    void (*on_record)(void *shared, const void *record, size_t size);

    /* Sees a sample's words as it leaves the kernel's ring, a second or more before naming. */
    void (*on_sample)(RuntimeProcess *process, const __u64 *words, uint32_t count);

    /* Pushes the frames of a word, outermost first, or returns false to leave it nameless. It gets
     * the runtime's own kinds of word or, in a fallback, addresses in generated code. */
    bool (*push_frames)(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack);
    /* The same, where the process is unknown, for words that mean the same in every process. */
    bool (*push_shared_frames)(void *shared, uint64_t word, StackTable *table, StackId *stack);
    /* Takes the place of push_frames for a word that a WORD_DETAIL follows. */
    bool (*push_detailed_frames)(RuntimeProcess *process, uint64_t word, uint64_t detail,
                                 StackTable *table, StackId *stack);
    /* False while such a word's name is being looked up elsewhere. Its sample then waits. */
    bool (*is_resolved)(RuntimeProcess *process, uint64_t word, uint64_t detail);
};

/* Both take NULL. */
RuntimeProcess *runtime_process_ref(RuntimeProcess *process);
void runtime_process_unref(RuntimeProcess *process);

/* Sets `problem`, in place of any earlier one. */
void runtime_process_set_problem(RuntimeProcess *process, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Whether the word is an address in the runtime's own machine code. */
bool runtime_process_has_code(const RuntimeProcess *process, uint64_t word);

/* For `detect`: the mapping of the binary that exports `name`, or NULL. */
const Mapping *runtime_find_export(const AddressSpace *space, ExportName name);

/* From an ELF address in the mapping's binary to one in the process; 0 until it is inspected. */
uint64_t runtime_load_bias(const Mapping *mapping);

typedef struct {
    const char *name, *file;
    uint32_t start_line, line;
    FrameKind kind;
} RuntimeFrame;

StackId runtime_push_frame(StackTable *table, StackId caller, const RuntimeFrame *frame);
