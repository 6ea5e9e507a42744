/* How two collectors know each other without a token. Each makes up a secret when it starts, and
 * lists it in ClickHouse, so only those who can read the profiles there have it. The asker sends a
 * ticket, the other answers with a greeting, and from then on every message is encrypted under a
 * key that is made of the secret and a random number from each. Whoever else gets a ticket or a
 * message can use it for nothing, also by passing it on. proto/peer.proto has the bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SEAL_HEADER "X-Kiln-Peer"

/* One connection's end, for one thread at a time. */
typedef struct Seal Seal;

/* The asker's end, and the ticket to send as SEAL_HEADER. */
Seal *seal_ask(const char *secret, char **ticket);

/* Takes the other's first message. Nothing can be sealed before it has passed. */
bool seal_take_greeting(Seal *seal, GBytes *greeting, GError **error);

/* The answering end, or NULL for a ticket that was not made with this secret. */
Seal *seal_answer(const char *secret, const char *ticket, GError **error);

/* Its first message. */
GBytes *seal_greet(Seal *seal);

GBytes *seal_message(Seal *seal, GBytes *message);

/* NULL unless it is the other end's next message. */
GBytes *seal_open(Seal *seal, GBytes *message, GError **error);

void seal_free(Seal *seal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Seal, seal_free)
