/* Builds batches in pieces. Protobuf reads packed messages that are laid end to end as one message
 * with the fields of all, so a second's samples are packed once, and whatever a connection needs
 * with them (a table's tail, a seal) is put around them when they are sent. */
#pragma once

#include "lib/net/history.h"
#include "lib/profile/profile.h"
#include "proto/agent.pb-c.h"

void pack_message(const ProtobufCMessage *message, GByteArray *out);

/* Appends a Batch that holds only these samples, which must be worth more than 0. */
void pack_samples(uint32_t series, const Profile *profile, GByteArray *out);

/* The AgentMessage that holds a packed Batch. */
GBytes *pack_batch_message(const GByteArray *batch);

/* The AgentMessage to send for one that holds a batch: the same if it is short. */
GBytes *pack_compressed(History *history, GBytes *message);
