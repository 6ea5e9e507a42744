#include "lib/net/server/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <unistd.h>

#include "lib/base/error.h"

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

/* The host without brackets; `port` is what follows its colon, or "". */
static char *split_host(const char *authority, const char **port)
{
    const char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;
    const char *colon = bracket ? bracket : authority;
    colon += strcspn(colon, ":");
    *port = *colon ? colon + 1 : colon;
    if (bracket && colon == bracket + 1)
        return g_strndup(authority + 1, bracket - authority - 1);
    return g_strndup(authority, colon - authority);
}

static AddressList *resolve(const char *address, GError **error)
{
    const char *port;
    g_autofree char *host = split_host(address, &port);
    if (!g_ascii_string_to_unsigned(port, 10, 0, 65535, NULL, NULL)) {
        fail_with(error, KILN_ERROR_USAGE,
                  "cannot listen on \"%s\": expected HOST:PORT, such as 127.0.0.1:7070", address);
        return NULL;
    }
    AddressList hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    AddressList *list = NULL;
    int status = getaddrinfo(*host ? host : NULL, port, &hints, &list);
    if (status)
        fail_with(error, KILN_ERROR_USAGE, "cannot listen on %s: %s", address,
                  gai_strerror(status));
    return list;
}

static int listen_on(const AddressList *entry)
{
    int listener = socket(entry->ai_family, SOCK_STREAM, 0);
    if (listener < 0)
        return -1;
    fcntl(listener, F_SETFD, FD_CLOEXEC);
    fcntl(listener, F_SETFL, O_NONBLOCK);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (entry->ai_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(listener, entry->ai_addr, entry->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static int listen_in_family(const AddressList *list, int family)
{
    while (list && list->ai_family != family)
        list = list->ai_next;
    errno = EAFNOSUPPORT;
    return list ? listen_on(list) : -1;
}

/* The IPv6 wildcard takes both families, where the kernel has IPv6. */
static int listen_on_every_address(const AddressList *list)
{
    int listener = listen_in_family(list, AF_INET6);
    return listener >= 0 || errno == EADDRINUSE ? listener : listen_in_family(list, AF_INET);
}

int listener_open(const char *address, GError **error)
{
    g_autoptr(AddressList) list = resolve(address, error);
    if (!list)
        return -1;

    int listener = address[0] == ':' ? listen_on_every_address(list) : listen_on(list);
    if (listener < 0)
        fail_with(error, KILN_ERROR_FAILED, "cannot listen on %s: %s; choose another with --listen",
                  address, g_strerror(errno));
    return listener;
}

static char *numeric_address(const struct sockaddr *address, socklen_t length)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo(address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

char *listener_address(int listener)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    getsockname(listener, (struct sockaddr *)&address, &length);
    return numeric_address((struct sockaddr *)&address, length);
}

bool listener_is_loopback(const char *address, bool *loopback, GError **error)
{
    g_autoptr(AddressList) list = resolve(address, error);
    if (!list)
        return false;
    g_autofree char *numeric = numeric_address(list->ai_addr, list->ai_addrlen);
    *loopback = host_is_loopback(numeric);
    return true;
}

bool host_is_loopback(const char *authority)
{
    const char *port;
    g_autofree char *host = split_host(authority, &port);
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}
