/* Turns hashes back into stacks and label sets. What was looked up is kept for the next read of the
 * same services, and for no other: a stack's hash is no secret, and could be forged. */
#pragma once

#include "collector/store/clickhouse/reading.h"

/* The frame that stands in for a stack or a frame that the table `names` lacks. */
#define MISSING_FRAME_NAME "[missing]"

Dictionaries *dictionaries_new(void);
void dictionaries_free(Dictionaries *dictionaries);
size_t dictionaries_bytes(Dictionaries *dictionaries);

typedef struct Dictionary Dictionary;

/* Lends one for the reading's services, to this caller alone. */
Dictionary *dictionary_take(Reading *reading);
void dictionary_give_back(Dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_give_back)

StackTable *dictionary_table(const Dictionary *dictionary);

/* Notes that a stack or a label set will be asked for. dictionary_load then fetches the new ones.
 */
void dictionary_want(Dictionary *dictionary, NameKind kind, uint64_t hash);
void dictionary_load(Dictionary *dictionary);

/* The id in the dictionary's table. For a name that is missing it warns the query. */
uint32_t dictionary_id(Dictionary *dictionary, NameKind kind, uint64_t hash);
