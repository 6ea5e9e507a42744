/* Listening addresses: "HOST:PORT", "[V6]:PORT", or ":PORT" for every address. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A listening, non-blocking socket, or -1. Port 0 takes a free one. */
int listener_open(const char *address, GError **error);

/* The numeric "HOST:PORT" that the socket is bound to. */
char *listener_address(int listener);

/* Sets `loopback` to whether only this machine could reach a listener on the address. */
bool listener_is_loopback(const char *address, bool *loopback, GError **error);

/* Whether "HOST" or "HOST:PORT" is localhost or a loopback address. It asks no resolver, whose
 * answer a web page could choose. */
bool host_is_loopback(const char *authority);
