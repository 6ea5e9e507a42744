/* What carries an agent's stream. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The connection under a session. These are called on any thread, also from agent_session_receive,
 * one at a time, and never once agent_session_close has returned. They must neither block nor call
 * the session. */
typedef struct {
    void (*send)(void *connection, GBytes *message); /* one binary message; borrowed */
    void (*close)(void *connection);                 /* after what was sent has gone out */
    void (*pause)(void *connection, bool paused);    /* stops and resumes reading */
} AgentTransport;
