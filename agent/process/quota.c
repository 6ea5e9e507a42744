#include "agent/process/quota.h"

Quota quota_of(size_t limit)
{
    return (Quota){limit, 0, g_hash_table_new(NULL, NULL)};
}

void quota_clear(Quota *quota)
{
    g_clear_pointer(&quota->held, g_hash_table_unref);
}

static size_t held_by(const Quota *quota, uint32_t target)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(quota->held, GUINT_TO_POINTER(target)));
}

static size_t room_beside(const Quota *quota, size_t held)
{
    size_t share = (quota->limit - (quota->used - held)) * 3 / 4;
    return share - MIN(held, share);
}

size_t quota_room(const Quota *quota, uint32_t target)
{
    return room_beside(quota, held_by(quota, target));
}

static void set_held(Quota *quota, uint32_t target, size_t held)
{
    if (held)
        g_hash_table_insert(quota->held, GUINT_TO_POINTER(target), GSIZE_TO_POINTER(held));
    else
        g_hash_table_remove(quota->held, GUINT_TO_POINTER(target));
}

bool quota_take(Quota *quota, uint32_t target, size_t amount)
{
    if (!amount)
        return true;
    size_t held = held_by(quota, target);
    if (amount > room_beside(quota, held))
        return false;
    quota->used += amount;
    set_held(quota, target, held + amount);
    return true;
}

void quota_give_back(Quota *quota, uint32_t target, size_t amount)
{
    quota->used -= amount;
    if (amount)
        set_held(quota, target, held_by(quota, target) - amount);
}
