#include "agent/process/perf_opener.h"

#include <glib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/confine/call_filter.h"
#include "agent/confine/capabilities.h"

#define AGENT_SOCKET 0

/* A request may come with a cgroup's descriptor. The reply is an error number, or 0 and the event's
 * descriptor. */
typedef struct {
    struct perf_event_attr attributes;
    int cpu;
} Request;

typedef union {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} Attachment;

/* Like the capabilities that it makes up for, this belongs to the whole process. */
static int child_socket = -1;

static bool send_with(int socket, void *bytes, size_t size, int fd)
{
    Attachment attachment = {0};
    attachment.header.cmsg_len = CMSG_LEN(sizeof fd);
    attachment.header.cmsg_level = SOL_SOCKET;
    attachment.header.cmsg_type = SCM_RIGHTS;
    memcpy(attachment.bytes + CMSG_LEN(0), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = fd >= 0 ? sizeof attachment : 0};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

/* `fd` is -1 if none came, or if the process has no room for it. */
static bool receive_with(int socket, void *bytes, size_t size, int *fd)
{
    Attachment attachment = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *fd = -1;
    if (attachment.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, attachment.bytes + CMSG_LEN(0), sizeof *fd);
    return count == (ssize_t)size;
}

static int open_here(Request request, int cgroup_fd)
{
    request.attributes.type = PERF_TYPE_SOFTWARE;
    request.attributes.size = sizeof request.attributes;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
    return (int)syscall(SYS_perf_event_open, &request.attributes, cgroup_fd, request.cpu, -1,
                        flags);
}

/* The agent may write to the child's memory, as to any process's. So the limits are the kernel's to
 * enforce: the child talks on its one socket, and cannot put another in its place. */
static bool confine_child(void)
{
    struct sock_filter filter[] = {
        FILTER_START,
        FILTER_ALLOW(perf_event_open),
        FILTER_BY_BITS(recvmsg, ~0U, CALL_DENIED, CALL_ALLOWED),
        FILTER_BY_BITS(sendmsg, ~0U, CALL_DENIED, CALL_ALLOWED),
        FILTER_BY_BITS(close, ~0U, CALL_ALLOWED, CALL_DENIED),
        FILTER_ALLOW(exit_group),
        FILTER_RETURN(CALL_DENIED),
    };
    return capabilities_drop(~CAPABILITY(SYS_ADMIN)) && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           call_filter_install(filter, G_N_ELEMENTS(filter));
}

G_NORETURN static void run_child(int socket)
{
    prctl(PR_SET_NAME, "kiln-perf");
    if (dup2(socket, AGENT_SOCKET) < 0)
        _exit(1);
    closefrom(AGENT_SOCKET + 1);
    int number = confine_child() ? 0 : errno;
    if (!send_with(AGENT_SOCKET, &number, sizeof number, -1) || number)
        _exit(1);

    Request request;
    for (int cgroup_fd; receive_with(AGENT_SOCKET, &request, sizeof request, &cgroup_fd);) {
        int event = open_here(request, cgroup_fd);
        number = event < 0 ? errno : 0;
        send_with(AGENT_SOCKET, &number, sizeof number, event);
        if (event >= 0)
            close(event);
        if (cgroup_fd >= 0)
            close(cgroup_fd);
    }
    _exit(0);
}

/* Sets errno to the reply's number. */
static bool receive_reply(int *fd)
{
    int number;
    errno = receive_with(child_socket, &number, sizeof number, fd) ? number : EPIPE;
    return errno == 0;
}

bool perf_opener_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        run_child(ends[1]);
    close(ends[1]);
    child_socket = ends[0];
    int none;
    return pid > 0 && receive_reply(&none);
}

int perf_opener_open(const struct perf_event_attr *attributes, int cgroup_fd, int cpu)
{
    Request request = {*attributes, cpu};
    if (child_socket < 0)
        return open_here(request, cgroup_fd);

    int event = -1;
    if (send_with(child_socket, &request, sizeof request, cgroup_fd) && receive_reply(&event) &&
        event < 0)
        errno = EMFILE;
    return event;
}
