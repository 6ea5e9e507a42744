/* Names and unwind tables for other people's binaries, and names for the kernel.
 *
 * Call everything from one thread. No call waits: the work is queued for sandboxed children, and
 * its results are taken in by symbolizer_dispatch. Every request is answered, if need be with
 * "no name" or "no table". */
#pragma once

#include "agent/symbols/symbolizer_options.h"
#include "lib/profile/stack_table.h"

typedef struct Symbolizer Symbolizer;

/* Starts its threads and children on demand. The program's main must call parser_child_run. */
Symbolizer *symbolizer_new(const SymbolizerOptions *options);

/* Release every Binary first. */
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* Readable when there are results to take in. */
int symbolizer_fd(const Symbolizer *symbolizer);

/* Takes in finished work, runs the callbacks, and sends off as batches the offsets that
 * binary_resolve has queued. Call it when the descriptor is readable and after each round of
 * binary_resolve; it is cheap when there is nothing to do. */
void symbolizer_dispatch(Symbolizer *symbolizer);

/* While set, symbolizer_dispatch lets the queued offsets gather. */
void symbolizer_hold_offsets(Symbolizer *symbolizer, bool hold);

/* Whether any request is unanswered, other than those that wait for a hung mount. To finish a
 * recording, poll and dispatch until none is. */
bool symbolizer_busy(const Symbolizer *symbolizer);

/* Failures by reason, and the size of the caches, in Prometheus' format. */
void symbolizer_write_metrics(const Symbolizer *symbolizer, GString *out);

/* Both descriptors stay the caller's, and may be handles. */
typedef struct {
    int fd;           /* a regular file or a memfd */
    int root_fd;      /* the process's root directory, which is searched for debug files; or -1 */
    const char *path; /* inside that root */
    bool in_overlay;  /* so that a layer that several containers share gives one Binary */
} BinaryFile;

/* A new reference to the file's Binary. */
Binary *symbolizer_open(Symbolizer *symbolizer, const BinaryFile *file, GError **error);

/* The one that opened the binary. */
Symbolizer *binary_symbolizer(const Binary *binary);

/* The running kernel, borrowed. Its "offsets" are addresses, and its frames are FRAME_KERNEL. */
Binary *symbolizer_kernel(Symbolizer *symbolizer);

/* Why kernel frames have no names, with the fix; NULL if they do, or none was asked for yet. */
const char *symbolizer_kernel_problem(const Symbolizer *symbolizer);

/* The last reference closes the file and cancels its requests. Names that were resolved stay in
 * the cache, for when the same file is opened again. */
void binary_unref(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

/* May be called at once after symbolizer_open. on_inspected comes before on_unwind_table. */
void binary_request_unwind_table(Binary *binary);

/* True if the frames at this file offset are known, in which case they stay so until the next
 * symbolizer_dispatch. Otherwise it queues the offset, once: ask again after a later dispatch.
 * For a return address, pass the offset less one, which is inside the call. */
bool binary_resolve(Binary *binary, uint64_t offset);

/* The stack `caller` with the frames at `offset` pushed on: the function, then those inlined into
 * it. An offset that has no name, or is not resolved yet, gives one frame with the binary, build id
 * and offset. The symbolizer keeps a reference to the last `table`; changing tables costs no
 * parsing. */
StackId binary_push_frames(Binary *binary, uint64_t offset, StackTable *table, StackId caller);
