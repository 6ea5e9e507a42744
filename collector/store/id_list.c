#include "collector/store/id_list.h"

typedef struct {
    uint32_t least;
    uint32_t width;   /* in bits */
    uint64_t words[]; /* each id minus `least`, and then a spare word */
} Block;

void id_list_clear(IdList *list)
{
    g_clear_pointer(&list->blocks, g_ptr_array_unref);
}

static void close_block(IdList *list)
{
    uint32_t least = UINT32_MAX, most = 0;
    for (unsigned i = 0; i < ID_LIST_BLOCK; i++) {
        least = MIN(least, list->open[i]);
        most = MAX(most, list->open[i]);
    }
    uint32_t width = g_bit_storage(most - least);
    size_t bytes = sizeof(Block) + (size_t)width * ID_LIST_BLOCK / 8 + sizeof(uint64_t);
    Block *block = g_malloc0(bytes);
    *block = (Block){least, width};
    for (unsigned i = 0, bit = 0; i < ID_LIST_BLOCK; i++, bit += width) {
        unsigned __int128 shifted = (unsigned __int128)(list->open[i] - least) << bit % 64;
        block->words[bit / 64] |= (uint64_t)shifted;
        block->words[bit / 64 + 1] |= (uint64_t)(shifted >> 64);
    }
    if (!list->blocks)
        list->blocks = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(list->blocks, block);
    list->bytes += bytes;
}

void id_list_append(IdList *list, uint32_t id)
{
    list->open[list->count++ % ID_LIST_BLOCK] = id;
    if (list->count % ID_LIST_BLOCK == 0)
        close_block(list);
}

uint32_t id_list_get(const IdList *list, uint32_t index)
{
    if (index / ID_LIST_BLOCK == list->count / ID_LIST_BLOCK)
        return list->open[index % ID_LIST_BLOCK];
    const Block *block = list->blocks->pdata[index / ID_LIST_BLOCK];
    unsigned bit = index % ID_LIST_BLOCK * block->width;
    unsigned __int128 pair =
        (unsigned __int128)block->words[bit / 64 + 1] << 64 | block->words[bit / 64];
    return block->least + (uint32_t)(pair >> bit % 64 & ((UINT64_C(1) << block->width) - 1));
}
