/* Finds what a mistyped word was meant to be. Set `typed`, offer each known word, read `best`. */
#pragma once

typedef struct {
    const char *typed;
    const char *best; /* borrowed; NULL if no word is close */
    unsigned distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *word);
