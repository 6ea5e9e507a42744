#include "collector/fleet/demand.h"

#include "lib/base/proto.h"

struct Demand {
    GMutex lock;
    GHashTable *topics; /* a topic's key, to its Kiln__PeerTopic */
    unsigned version;
};

static void message_free(void *data)
{
    Kiln__PeerTopic *message = data;
    g_free(message->type);
    g_free(message->selector);
    g_free(message);
}

Demand *demand_new(void)
{
    Demand *demand = g_new0(Demand, 1);
    demand->topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free);
    return demand;
}

void demand_free(Demand *demand)
{
    g_hash_table_unref(demand->topics);
    g_free(demand);
}

void demand_follow(Demand *demand, const Topic *topic, bool wanted)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&demand->lock);
    demand->version++;
    if (!wanted) {
        g_hash_table_remove(demand->topics, topic->key);
        return;
    }
    Kiln__PeerTopic message = KILN__PEER_TOPIC__INIT;
    message.type = g_strdup(topic->type.name);
    message.selector = selector_to_string(topic->selector);
    g_hash_table_insert(demand->topics, g_strdup(topic->key), g_memdup2(&message, sizeof message));
}

bool demand_is_empty(Demand *demand)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&demand->lock);
    return !g_hash_table_size(demand->topics);
}

GBytes *demand_pack(Demand *demand, Kiln__PeerPoll poll, unsigned *version)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&demand->lock);
    if (*version == demand->version)
        return proto_pack(&poll);
    *version = demand->version;

    Kiln__PeerTopics topics = KILN__PEER_TOPICS__INIT;
    g_autofree Kiln__PeerTopic **messages =
        g_new(Kiln__PeerTopic *, g_hash_table_size(demand->topics));
    GHashTableIter each;
    g_hash_table_iter_init(&each, demand->topics);
    for (void *message; g_hash_table_iter_next(&each, NULL, &message);)
        messages[topics.n_topics++] = message;
    topics.topics = messages;
    poll.topics = &topics;
    return proto_pack(&poll);
}
