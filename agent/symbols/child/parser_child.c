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

static void send_table(Child *child, const UnwindTable *table)
{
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

/* In one piece, so that the agent wakes once. */
static void send_message(Child *child, SymbolProblem problem, GByteArray *bytes)
{
    ParseReplyHeader header = make_header(child, problem, bytes->len);
    g_byte_array_prepend(bytes, (const void *)&header, sizeof header);
    send_bytes(bytes->data, bytes->len);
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

static SymbolProblem inspect(const ElfFile *binary, GBytes *file, GByteArray *bytes)
{
    ElfSummary summary;
    memset(&summary, 0, sizeof summary);
    SymbolProblem problem = binary ? elf_summarize(binary, &summary) : PROBLEM_NONE;
    if (!managed_summarize(file, &summary) && !binary)
        return PROBLEM_NOT_ELF;
    g_byte_array_append(bytes, (const void *)&summary, sizeof summary);
    return problem;
}

static SymbolProblem build_table(const ElfFile *binary, GBytes *file, int debug_fd,
                                 UnwindTable **table)
{
    g_autoptr(ManagedFile) managed = managed_file_new(file);
    if (!binary && !managed)
        return PROBLEM_NOT_ELF;
    g_autoptr(ElfFile) debug_file = debug_fd >= 0 ? elf_file_open(debug_fd) : NULL;
    g_autoptr(GError) error = NULL;
    *table = unwind_table_build(binary, debug_file, managed, &error);
    if (*table)
        return PROBLEM_NONE;
    return error->code == KILN_ERROR_LIMIT ? PROBLEM_UNWIND_TOO_LARGE : PROBLEM_UNSUPPORTED_MACHINE;
}

/* The answer is added to `bytes`, or is a table, which is too large to copy. */
static SymbolProblem work(Child *child, const ParseRequest *request, FileSet files,
                          GByteArray *bytes, UnwindTable **table)
{
    if (request->operation == PARSE_RESOLVE)
        return resolver_cache_resolve(&child->resolvers, request, files, bytes);
    if (request->operation == PARSE_FORGET) {
        resolver_cache_forget(&child->resolvers, request->key);
        return PROBLEM_NONE;
    }

    g_autoptr(ElfFile) binary = elf_file_open(files.fds[FILE_BINARY]);
    g_autoptr(GBytes) file = managed_file_map(files.fds[FILE_BINARY]);
    if (request->operation == PARSE_INSPECT)
        return inspect(binary, file, bytes);
    if (request->operation == PARSE_UNWIND)
        return build_table(binary, file, files.fds[FILE_DEBUG], table);
    if (!binary)
        return PROBLEM_NOT_ELF;
    Span whole = elf_file_bytes(binary);
    uint32_t checksum = crc32_z(0, whole.data, whole.size);
    g_byte_array_append(bytes, (const void *)&checksum, sizeof checksum);
    return PROBLEM_NONE;
}

/* The files are let go before the reply, so one that the agent then closes is held by nobody. */
static void serve(Child *child, const ParseRequest *request, FileSet files)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(UnwindTable) table = NULL;
    SymbolProblem problem = work(child, request, files, bytes, &table);
    for (int role = 0; role < FILE_ROLE_COUNT; role++)
        if (files.fds[role] >= 0)
            close(files.fds[role]);

    if (table)
        send_table(child, table);
    else
        send_message(child, problem, bytes);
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
    ParseReplyHeader ready = make_header(&child, PROBLEM_NONE, 0);
    send_bytes(&ready, sizeof ready);
    ParseRequest request;
    for (FileSet files; receive(&request, &files);)
        serve(&child, &request, files);
    _exit(0);
}
