/* Copies its code into other memory at the same address, as is done to get huge pages, and burns
 * CPU there. It prints a line once it has.
 *
 *     moved_code all|inner anonymous|memfd mremap|mmap
 *
 * `mmap` is safe only for `inner`, which leaves the code that does the moving where it is. */
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

#define PAGE 4096
#define ON_ITS_OWN_PAGE __attribute__((aligned(PAGE)))

static ON_ITS_OWN_PAGE KEEP_FRAME void burn(void)
{
    for (volatile int forever = 1; forever;)
        continue;
}

static ON_ITS_OWN_PAGE KEEP_FRAME void serve(void)
{
    puts("moved");
    fflush(stdout);
    burn();
    NO_TAIL_CALL();
}

static int find_code(struct dl_phdr_info *program, size_t size, void *data)
{
    char **range = data;
    for (const Elf64_Phdr *segment = program->dlpi_phdr; !range[0]; segment++) {
        Elf64_Addr start = program->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            range[0] = (char *)(start & -PAGE);
            range[1] = (char *)((start + segment->p_memsz + PAGE - 1) & -PAGE);
        }
    }
    return 1;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    char *range[2] = {0};
    if (strcmp(argv[1], "all") == 0) {
        dl_iterate_phdr(find_code, range);
    } else {
        range[0] = (char *)burn;
        range[1] = range[0] + PAGE;
    }
    size_t size = range[1] - range[0];
    int fd = strcmp(argv[2], "memfd") == 0 ? memfd_create("code", 0) : -1;
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        return 1;
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    memcpy(copy, range[0], size);
    if (strcmp(argv[3], "mmap") == 0) {
        memcpy(mmap(range[0], size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0), copy, size);
        mprotect(range[0], size, PROT_READ | PROT_EXEC);
    } else if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0 ||
               mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, range[0]) == MAP_FAILED) {
        return 1;
    }
    serve();
    return 0;
}
