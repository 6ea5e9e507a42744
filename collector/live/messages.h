/* A feed's last step as the messages of docs/reference/live.md. Each lacks its opening, which names
 * the subscription, so that all subscribers can share the rest. */
#pragma once

#include "collector/live/feed.h"
#include "collector/query/view.h"

/* {"op":"OP","id":"ID", */
GBytes *message_head(const char *op, const char *id);

/* The rest of any object that has members. */
GBytes *message_body(const json_t *members);

/* What these return is of no use if memory was refused. */
GBytes *message_snapshot(const Feed *feed);
GBytes *message_delta(const Feed *feed);
GBytes *message_view(const Feed *feed, const View *view);
