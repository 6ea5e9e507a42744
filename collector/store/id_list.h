/* An append-only list of ids, each in as few bits as its neighbours' range needs. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define ID_LIST_BLOCK 256

/* All zero is an empty list. */
typedef struct {
    uint32_t count;
    size_t bytes;
    GPtrArray *blocks;            /* those that are full */
    uint32_t open[ID_LIST_BLOCK]; /* the ids after them */
} IdList;

void id_list_clear(IdList *list);
void id_list_append(IdList *list, uint32_t id);

/* `index` is below the list's count. */
uint32_t id_list_get(const IdList *list, uint32_t index);
