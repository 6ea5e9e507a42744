#include "cli/frame/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define MAX_WORD 64

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned cost[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            unsigned differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *word)
{
    const char *typed = suggestion->typed;
    size_t typed_length = strlen(typed), length = strlen(word);
    if (typed_length < 2 || typed_length > MAX_WORD || length > MAX_WORD)
        return;

    unsigned distance = edit_distance(typed, typed_length, word, length);
    bool is_close = distance <= (typed_length > 4 ? 2 : 1) || g_str_has_prefix(word, typed) ||
                    g_str_has_prefix(typed, word);
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
