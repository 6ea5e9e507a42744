/* The least JIT: it spins in generated code at a fixed address, and leaves the map to the test. */
#include <string.h>
#include <sys/mman.h>

int main(void)
{
    /* push %rbp; mov %rsp, %rbp; 1: jmp 1b */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe};
    void *page = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page == MAP_FAILED)
        return 1;
    void (*generated)(void);
    memcpy(page, code, sizeof code);
    memcpy(&generated, &page, sizeof generated);
    generated();
    return 0;
}
