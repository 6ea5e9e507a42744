#include "agent/sampler/scanner.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/time.h"

#define COPIES_BYTES (MAX_COPIED_PAGES * sizeof(struct page_copy))

struct Scanner {
    Stage *stage;
    struct shared *shared;
    const struct bpf_link *counter;
    struct bpf_link *walkers[RUNTIME_KIND_COUNT]; /* atomic */
    struct page_copy *copies;                     /* NULL if no walker reads memory */
    bool kernel_cannot_copy;
    int denied; /* atomic */
};

Scanner *scanner_new(const Stage *switches, const struct bpf_link *counter)
{
    Scanner *scanner = g_new(Scanner, 1);
    *scanner = (Scanner){stage_new_within(switches), stage_shared(switches), counter};
    return scanner;
}

void scanner_free(Scanner *scanner)
{
    if (scanner->copies)
        munmap(scanner->copies, COPIES_BYTES);
    stage_free(scanner->stage);
    g_free(scanner);
}

/* Nothing short of loading tells whether an iterator may sleep, and copy another task's memory. */
static struct bpf_program *load(Scanner *scanner, const Walker *walker, GError **error)
{
    if (walker != &FRAME_POINTER_WALKER && !scanner->kernel_cannot_copy &&
        stage_traits(scanner->stage)->has_task_helpers) {
        struct bpf_program *program =
            stage_load_one(scanner->stage, &walker->image, "_copying", NULL);
        if (program)
            return program;
        scanner->kernel_cannot_copy = walker == &NATIVE_WALKER;
    }
    return stage_load_one(scanner->stage, &walker->image, "_waiting", error);
}

static bool map_copies(Scanner *scanner, GError **error)
{
    void *copies = mmap(NULL, COPIES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        stage_map(scanner->stage, "page_copies"), 0);
    if (copies == MAP_FAILED)
        return fail_with(error, KILN_ERROR_FAILED, "cannot map a BPF array: %s", g_strerror(errno));
    scanner->copies = copies;
    return true;
}

bool scanner_add_walker(Scanner *scanner, const Walker *walker, GError **error)
{
    if (walker->kind != RUNTIME_NONE && !scanner->copies) /* it would need the native one's work */
        return true;
    struct bpf_program *program = load(scanner, walker, error);
    struct bpf_link *link = program ? stage_attach(scanner->stage, program, error) : NULL;
    if (!link || (walker == &NATIVE_WALKER && !map_copies(scanner, error)))
        return false;
    g_atomic_pointer_set(&scanner->walkers[walker->kind], link);
    return true;
}

/* The two pages are two pieces, so that the first comes even if the second is not mapped. */
static void copy_missing_page(Scanner *scanner)
{
    struct copying *copying = &scanner->shared->copying;
    struct page_copy *copy = &scanner->copies[copying->count % MAX_COPIED_PAGES];
    char *page = (char *)(uintptr_t)(copying->missing & -(uint64_t)PAGE_BYTES);
    struct iovec pieces[] = {{page, PAGE_BYTES}, {page + PAGE_BYTES, MAX_READ_BYTES}};
    ssize_t size = process_vm_readv((pid_t)copying->thread, &(struct iovec){copy, sizeof *copy}, 1,
                                    pieces, G_N_ELEMENTS(pieces), 0);
    if (size < 0 && (errno == EPERM || errno == ENOSYS))
        g_atomic_int_set(&scanner->denied, true);
    if (size > 0)
        memset(copy->bytes + size, 0, sizeof *copy - size);
    copying->failed = size <= 0;
    copying->thread = 0;
}

/* The programs print nothing: reading is what runs them. */
static void visit_threads(Scanner *scanner, const struct bpf_link *iterator)
{
    int fd = bpf_iter_create(bpf_link__fd(iterator));
    if (fd < 0)
        return;
    for (char byte; read(fd, &byte, 1) < 0 && (errno == EAGAIN || errno == EINTR);)
        if (scanner->shared->copying.thread)
            copy_missing_page(scanner);
    close(fd);
}

/* `served` has a bit for each runtime_kind. */
static void walk(Scanner *scanner, const struct bpf_link *walker, uint32_t served)
{
    if (!(scanner->shared->scan.runtimes & served))
        return;
    struct copying *copying = &scanner->shared->copying;
    *copying = (struct copying){(uintptr_t)scanner->copies, copying->visit};
    scanner->shared->scan.served = served;
    visit_threads(scanner, walker);
}

void scanner_scan(Scanner *scanner, bool last)
{
    struct wait_scan *scan = &scanner->shared->scan;
    *scan = (struct wait_scan){scan->time, time_monotonic(), .last = last,
                               .reads_memory = scanner->copies != NULL};
    visit_threads(scanner, scanner->counter);
    uint32_t rest = ~0U;
    for (enum runtime_kind kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++) {
        const struct bpf_link *walker = g_atomic_pointer_get(&scanner->walkers[kind]);
        if (walker) {
            walk(scanner, walker, 1U << kind);
            rest &= ~(1U << kind);
        }
    }
    walk(scanner, scanner->walkers[RUNTIME_NONE], rest);
}

bool scanner_was_denied(const Scanner *scanner)
{
    return g_atomic_int_get(&scanner->denied);
}
