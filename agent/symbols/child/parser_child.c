#include "agent/symbols/child/parser_child.h"

#include <errno.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "agent/elf/summarize.h"
#include "agent/symbols/child/resolver_cache.h"
#include "agent/symbols/child/sandbox.h"
#include "agent/unwind/unwind_table.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

#define AGENT_SOCKET STDIN_FILENO

typedef struct {
    ResolverCache resolvers;
    int64_t reported_cpu_ns;
} Child;

static void send_bytes(const void *bytes, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t count = send(AGENT_SOCKET, (const char *)bytes + sent, size - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            _exit(1);
        sent += MAX(count, 0);
    }
}

static ParseReplyHeader make_header(Child *child, SymbolProblem problem, size_t size)
{
    struct timespec cpu = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    int64_t spent = cpu.tv_sec * NS_PER_SECOND + cpu.tv_nsec - child->reported_cpu_ns;
    child->reported_cpu_ns += spent;
    return (ParseReplyHeader){problem, size, spent};
}

/* In one piece, so that the agent wakes once. */
static void reply(Child *child, SymbolProblem problem, const void *bytes, size_t size)
{
    ParseReplyHeader header = make_header(child, problem, size);
    g_autofree char *message = g_malloc(sizeof header + size);
    memcpy(message, &header, sizeof header);
    if (size)
        memcpy(message + sizeof header, bytes, size);
    send_bytes(message, sizeof header + size);
}

static bool receive(ParseRequest *request, FileSet *files)
{
    union {
        char bytes[CMSG_SPACE(sizeof files->fds)];
        struct cmsghdr header;
    } control = {0};
    struct iovec body = {request, sizeof *request};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(AGENT_SOCKET, &message, MSG_WAITALL)) != sizeof *request ||
        (message.msg_flags & MSG_CTRUNC))
        return false;

    int sent[FILE_ROLE_COUNT];
    memcpy(sent, control.bytes + CMSG_LEN(0), sizeof sent);
    for (int role = 0, next = 0; role < FILE_ROLE_COUNT; role++)
        files->fds[role] = request->roles & (1u << role) ? sent[next++] : -1;
    return true;
}

static void serve_unwind_table(Child *child, const ElfFile *binary, int debug_fd)
{
    g_autoptr(ElfFile) debug_file = debug_fd >= 0 ? elf_file_open(debug_fd) : NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(UnwindTable) table = unwind_table_build(binary, debug_file, &error);
    if (!table) {
        bool too_large = error->code == KILN_ERROR_LIMIT;
        reply(child, too_large ? PROBLEM_UNWIND_TOO_LARGE : PROBLEM_UNSUPPORTED_MACHINE, NULL, 0);
        return;
    }
    size_t row_count, rule_count;
    const struct unwind_row *rows = unwind_table_rows(table, &row_count);
    const struct unwind_rule *rules = unwind_table_rules(table, &rule_count);
    size_t rows_size = row_count * sizeof *rows, rules_size = rule_count * sizeof *rules;
    ParseReplyHeader header =
        make_header(child, PROBLEM_NONE, sizeof rule_count + rules_size + rows_size);
    send_bytes(&header, sizeof header);
    send_bytes(&rule_count, sizeof rule_count);
    send_bytes(rules, rules_size);
    send_bytes(rows, rows_size);
}

/* The operations that keep nothing. */
static void serve_once(Child *child, ParseOperation operation, FileSet files)
{
    g_autoptr(ElfFile) binary = elf_file_open(files.fds[FILE_BINARY]);
    if (!binary) {
        reply(child, PROBLEM_NOT_ELF, NULL, 0);
    } else if (operation == PARSE_INSPECT) {
        ElfSummary summary;
        reply(child, elf_summarize(binary, &summary), &summary, sizeof summary);
    } else if (operation == PARSE_CHECKSUM) {
        Span bytes = elf_file_bytes(binary);
        uint32_t checksum = crc32_z(0, bytes.data, bytes.size);
        reply(child, PROBLEM_NONE, &checksum, sizeof checksum);
    } else {
        serve_unwind_table(child, binary, files.fds[FILE_DEBUG]);
    }
}

static void serve(Child *child, const ParseRequest *request, FileSet files)
{
    if (request->operation == PARSE_RESOLVE) {
        g_autoptr(GByteArray) frames = g_byte_array_new();
        SymbolProblem problem = resolver_cache_resolve(&child->resolvers, request, files, frames);
        reply(child, problem, frames->data, frames->len);
    } else if (request->operation == PARSE_FORGET) {
        resolver_cache_forget(&child->resolvers, request->key);
        reply(child, PROBLEM_NONE, NULL, 0);
    } else {
        serve_once(child, request->operation, files);
    }
}

void parser_child_run(int argc, char **argv)
{
    if (argc != 2 || !g_str_equal(argv[1], PARSER_CHILD_ARGUMENT))
        return;
    prctl(PR_SET_NAME, "kiln-parser");
    /* A fixed threshold has large blocks returned to the kernel as soon as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    if (!sandbox_enter())
        _exit(1);

    Child child = {0};
    reply(&child, PROBLEM_NONE, NULL, 0);
    ParseRequest request;
    for (FileSet files; receive(&request, &files);) {
        serve(&child, &request, files);
        for (int role = 0; role < FILE_ROLE_COUNT; role++)
            if (files.fds[role] >= 0)
                close(files.fds[role]);
    }
    _exit(0);
}
