/* Spends 70% of its time in heavy and 30% in light, until it is killed: split cpu|wall
 *
 * With cpu it computes, and with wall it sleeps. It prints a line once it has started. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

SPINNER(compute)

static KEEP_FRAME void rest(unsigned rounds)
{
    usleep(rounds / 1000);
}

static KEEP_FRAME void heavy(void (*spend)(unsigned), unsigned unit)
{
    spend(7 * unit);
    NO_TAIL_CALL();
}

static KEEP_FRAME void light(void (*spend)(unsigned), unsigned unit)
{
    spend(3 * unit);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    void (*spend)(unsigned) = argc > 1 && strcmp(argv[1], "wall") == 0 ? rest : compute;
    puts("started");
    fflush(stdout);
    /* Rounds vary in length, so that they cannot keep step with a sampling timer. */
    for (unsigned serial = 0;; serial++) {
        unsigned unit = 3000000 + serial * 2654435761U % 6000000;
        heavy(spend, unit);
        light(spend, unit);
    }
}
