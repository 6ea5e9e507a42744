/* When each of a feed's windows is next compared with the store, which has the last word: it also
 * holds what no agent streamed, and lacks what was streamed but never sealed. */
#pragma once

#include "lib/profile/profile.h"

typedef struct Audits Audits;

/* `now` is when the feed began to read the store. */
Audits *audits_new(int64_t now);
void audits_free(Audits *audits);

/* Samples of the window came from an agent, so it is read once the store has had time for them. A
 * read that is under way no longer counts. */
void audits_note_streamed(Audits *audits, int64_t window, int64_t now);

/* The store was given some in another way. The window is read at once, unless it waits as above. */
void audits_note_stored(Audits *audits, int64_t window, int64_t now);

/* Starts a read, of [*from, *to), if any window since `oldest` is due. */
bool audits_start(Audits *audits, int64_t now, int64_t oldest, int64_t *from, int64_t *to);

/* Whether the read that is under way may replace what is held for the window. */
bool audits_is_reading(const Audits *audits, int64_t window);

/* Ends the window's read. While the store has less than was `held`, which happens when an agent
 * has yet to send the window again, it is read again from time to time. */
void audits_finish(Audits *audits, int64_t window, double held, double stored, int64_t now);
