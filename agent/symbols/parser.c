#include "agent/symbols/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/files/errand.h"
#include "agent/files/handle.h"

/* Larger replies are mapped: malloc would keep their memory after they are freed. */
#define MAX_HEAP_REPLY_BYTES ((size_t)64 << 10)
#define START_LIMIT_MS 30000

struct Parser {
    unsigned time_limit_ms;
    const Cancel *cancel;
    pid_t pid; /* 0 while there is no child */
    int socket;
};

static Span allocate_reply(size_t size)
{
    if (size <= MAX_HEAP_REPLY_BYTES)
        return (Span){g_malloc(size), size};
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return bytes == MAP_FAILED ? (Span){0} : (Span){bytes, size};
}

void parse_reply_clear(ParseReply *reply)
{
    if (reply->bytes.size > MAX_HEAP_REPLY_BYTES)
        munmap((void *)reply->bytes.data, reply->bytes.size);
    else
        g_free((void *)reply->bytes.data);
    reply->bytes = (Span){0};
}

ParseReply parse_reply_copy(Span bytes)
{
    ParseReply reply = {.bytes = allocate_reply(bytes.size)};
    if (reply.bytes.size)
        memcpy((void *)reply.bytes.data, bytes.data, bytes.size);
    return reply;
}

Parser *parser_new(unsigned time_limit_ms, const Cancel *cancel)
{
    Parser *parser = g_new(Parser, 1);
    *parser = (Parser){time_limit_ms, cancel};
    return parser;
}

void parser_free(Parser *parser)
{
    parser_stop(parser);
    g_free(parser);
}

bool parser_running(const Parser *parser)
{
    return parser->pid != 0;
}

static void reap(void *pid)
{
    TEMP_FAILURE_RETRY(waitpid(*(pid_t *)pid, NULL, 0));
}

void parser_stop(Parser *parser)
{
    if (!parser->pid)
        return;
    close(parser->socket);
    kill(parser->pid, SIGKILL);
    /* A child that has a file open on a hung mount cannot finish dying. */
    pid_t *pid = g_atomic_rc_box_dup(sizeof *pid, &parser->pid);
    errand_run((ErrandPlace){PLACE_NOWHERE}, HANDLE_PATIENCE_MS, reap, pid, NULL);
    g_atomic_rc_box_release(pid);
    parser->pid = 0;
}

static SymbolProblem receive_bytes(Parser *parser, void *bytes, size_t size, int64_t deadline)
{
    for (size_t received = 0; received < size;) {
        ssize_t count =
            recv(parser->socket, (char *)bytes + received, size - received, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return PROBLEM_PARSER_CRASHED;
        if (count > 0) {
            received += count;
            continue;
        }
        struct pollfd waits[] = {{parser->socket, POLLIN}, {cancel_fd(parser->cancel), POLLIN}};
        int64_t left_ms = (deadline - g_get_monotonic_time()) / 1000;
        if (poll(waits, G_N_ELEMENTS(waits), (int)MAX(left_ms, 0)) == 0 || waits[1].revents)
            return PROBLEM_PARSER_TIMED_OUT;
    }
    return PROBLEM_NONE;
}

/* Stops the child unless it gave a whole reply. */
static ParseReply receive_reply(Parser *parser, unsigned limit_ms)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)limit_ms * 1000;
    ParseReplyHeader header = {0};
    ParseReply reply = {0};
    SymbolProblem failure = receive_bytes(parser, &header, sizeof header, deadline);
    if (!failure && header.size <= MAX_REPLY_BYTES)
        reply.bytes = allocate_reply(header.size);
    if (!failure && (reply.bytes.size != header.size || header.problem >= PROBLEM_COUNT))
        failure = PROBLEM_PARSER_CRASHED;
    if (!failure)
        failure = receive_bytes(parser, (void *)reply.bytes.data, reply.bytes.size, deadline);

    if (failure) {
        parse_reply_clear(&reply);
        parser_stop(parser);
    }
    reply.problem = failure ? failure : header.problem;
    reply.cpu_ns = CLAMP(header.cpu_ns, 0, (int64_t)limit_ms * 1000000);
    return reply;
}

/* The child gets its socket and no other descriptor, and none of the environment's secrets. Its own
 * session keeps Ctrl-C from ending it while the agent still needs names. */
static pid_t spawn_child(int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    const char *library_path = g_getenv("LD_LIBRARY_PATH");
    g_autofree char *kept =
        library_path ? g_strconcat("LD_LIBRARY_PATH=", library_path, NULL) : NULL;
    char *environment[] = {kept, NULL};
    char *arguments[] = {"kiln-agent", PARSER_CHILD_ARGUMENT, NULL};
    pid_t pid;
    if (posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environment) != 0)
        pid = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

static bool start(Parser *parser)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    parser->socket = ends[0];
    parser->pid = spawn_child(ends[1]);
    close(ends[1]);
    if (!parser->pid) {
        close(ends[0]);
        return false;
    }
    ParseReply greeting = receive_reply(parser, START_LIMIT_MS);
    parse_reply_clear(&greeting);
    return parser_running(parser);
}

static bool send_request(Parser *parser, ParseRequest *request, FileSet files)
{
    union {
        char bytes[CMSG_SPACE(sizeof files.fds)];
        struct cmsghdr header;
    } control = {0};
    size_t size = 0;
    request->roles = 0;
    for (int role = 0; role < FILE_ROLE_COUNT; role++) {
        if (files.fds[role] < 0)
            continue;
        request->roles |= 1u << role;
        memcpy(control.bytes + CMSG_LEN(size), &files.fds[role], sizeof(int));
        size += sizeof(int);
    }
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;

    struct iovec body = {request, sizeof *request};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = size ? CMSG_SPACE(size) : 0};
    return sendmsg(parser->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof *request;
}

static SymbolProblem open_and_send(Parser *parser, ParseRequest *request, FileSet handles)
{
    FileSet opened = FILE_SET_OF(-1);
    SymbolProblem problem = PROBLEM_NONE;
    for (int role = 0; role < FILE_ROLE_COUNT && !problem; role++)
        if (handles.fds[role] >= 0 && (opened.fds[role] = handle_open(handles.fds[role])) < 0)
            problem = errno == ETIMEDOUT ? PROBLEM_MOUNT_HUNG : PROBLEM_UNREADABLE;
    if (!problem && !send_request(parser, request, opened)) {
        parser_stop(parser);
        problem = PROBLEM_PARSER_CRASHED;
    }
    for (int role = 0; role < FILE_ROLE_COUNT; role++)
        if (opened.fds[role] >= 0)
            handle_close_opened(opened.fds[role]);
    return problem;
}

static ParseReply call_once(Parser *parser, ParseRequest *request, FileSet files)
{
    if (!parser_running(parser) && !start(parser))
        return (ParseReply){PROBLEM_PARSER_UNAVAILABLE};
    SymbolProblem problem = open_and_send(parser, request, files);
    return problem ? (ParseReply){problem} : receive_reply(parser, parser->time_limit_ms);
}

ParseReply parser_call(Parser *parser, ParseRequest *request, FileSet files)
{
    bool was_running = parser_running(parser);
    ParseReply reply = call_once(parser, request, files);
    if (was_running && !parser_running(parser) && reply.problem == PROBLEM_PARSER_CRASHED)
        reply = call_once(parser, request, files);
    return reply;
}
