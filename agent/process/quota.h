/* Shares one of the node's limits among targets. Each may hold three quarters of what the others
 * leave, so one that takes all it can still leaves room for the next. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t limit, used;
    GHashTable *held; /* by target */
} Quota;

Quota quota_of(size_t limit);
void quota_clear(Quota *quota);

/* How much more the target may take. */
size_t quota_room(const Quota *quota, uint32_t target);

/* Takes all of `amount`, or nothing. */
bool quota_take(Quota *quota, uint32_t target, size_t amount);
void quota_give_back(Quota *quota, uint32_t target, size_t amount);
