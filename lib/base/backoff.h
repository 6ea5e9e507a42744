/* Delays between retries: doubling up to a cap, with jitter so that clients spread out. */
#pragma once

typedef struct {
    unsigned first_ms;
    unsigned max_ms;
    unsigned failures; /* set to 0 after a success */
} Backoff;

/* Counts a failure and returns how long to wait: half to all of the current step. */
unsigned backoff_next_ms(Backoff *backoff);
