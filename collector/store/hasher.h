/* Spells frames, stacks and whole profiles as bytes, and hashes those, so that equal ones are known
 * as such on any table and in any collector. The hashes are stored, so they must not change. */
#pragma once

#include "collector/store/series.h"
#include "collector/store/spans.h"

/* Hash 0 is the empty stack, or no labels. No entry has any other below this. */
#define FIRST_HASH 2

typedef struct {
    const char *bytes;
    size_t length;
} Slice;

/* Cut from SHA-256, for what must keep namespaces apart. */
uint64_t strong_hash(const char *bytes, size_t length);

/* Appends the text with its NUL. */
void spell_text(GString *out, const char *text);

/* Hashes the entries of one table, each once. The table may grow between calls. */
typedef struct Hasher Hasher;

/* Holds a reference to the table. */
Hasher *hasher_new(StackTable *table);

/* Reserves the memory to hash all of a table. */
bool hasher_reserve(const StackTable *table, GError **error);

void hasher_free(Hasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hasher, hasher_free)

StackTable *hasher_table(const Hasher *hasher);
uint64_t hasher_frame(Hasher *hasher, FrameId id);
uint64_t hasher_stack(Hasher *hasher, StackId id);
uint64_t hasher_label_set(Hasher *hasher, LabelSetId id);

/* The fingerprint by which a push, a scrape or a file that comes again is known. */
uint64_t hasher_profile(Hasher *hasher, const Series *series, Span time, const GArray *samples);

/* These replace `out`. A stack is spelled as the hashes of its frames, leaf first. */
void frame_spell(const StackTable *table, FrameId id, GString *out);
void label_set_spell(const StackTable *table, LabelSetId id, GString *out);

/* Any bytes give some entry. */
FrameId frame_read(StackTable *table, Slice data);
LabelSetId label_set_read(StackTable *table, Slice data);

/* Takes the text up to the next NUL off the front. */
Slice slice_take_text(Slice *slice);
