/* The id that the embedded store gives a profile, and that it keeps when it moves to ClickHouse. It
 * names its hour's file, its window there and its row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STORE_ID_SIZE 32
#define IMPORT_WINDOW 0xfff

typedef struct {
    uint32_t tag, window;
    uint64_t row;
} ProfileId;

/* `text` has room for STORE_ID_SIZE bytes. */
void profile_id_format(ProfileId id, char *text);
bool profile_id_parse(const char *text, ProfileId *id);

/* Tells the id from any other, without its window. */
static inline uint64_t profile_id_number(ProfileId id)
{
    return (uint64_t)id.tag << 32 | (uint32_t)id.row;
}
