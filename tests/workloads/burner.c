/* Spends 70% of its CPU time in NAME_heavy and 30% in NAME_light.
 *
 *     burner [NAME[,NAME...]] [SECONDS] [PERCENT]
 *
 * NAME is shop (the default), cart, search or billing. Each SIGUSR1 moves on to the next NAME in
 * the list. It ends after SECONDS, or if that is 0 on SIGTERM, and keeps PERCENT of a core busy.
 * If $BURNER_CLOCK names a file, it keeps there, as a double, the seconds for which it has run. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/workloads/spin.h"

#define MAX_NAMES 8

typedef struct {
    const char *name;
    void (*heavy)(unsigned rounds);
    void (*light)(unsigned rounds);
} Variant;

SPINNER(shop_heavy)
SPINNER(shop_light)
SPINNER(cart_heavy)
SPINNER(cart_light)
SPINNER(search_heavy)
SPINNER(search_light)
SPINNER(billing_heavy)
SPINNER(billing_light)

static const Variant VARIANTS[] = {
    {"shop", shop_heavy, shop_light},
    {"cart", cart_heavy, cart_light},
    {"search", search_heavy, search_light},
    {"billing", billing_heavy, billing_light},
};

static volatile sig_atomic_t switches, stopping;

static void on_signal(int number)
{
    if (number == SIGUSR1)
        switches++;
    else
        stopping = 1;
}

static const Variant *find_variant(const char *name)
{
    for (size_t i = 0; i < sizeof VARIANTS / sizeof *VARIANTS; i++)
        if (strcmp(VARIANTS[i].name, name) == 0)
            return &VARIANTS[i];
    fprintf(stderr, "burner: no variant \"%s\": use shop, cart, search or billing\n", name);
    exit(2);
}

/* Requests vary in length, so that they cannot keep step with a sampling timer. */
static KEEP_FRAME void serve_request(const Variant *variant, unsigned serial)
{
    unsigned unit = 50000 + serial * 2654435761U % 100000;
    variant->heavy(7 * unit);
    variant->light(3 * unit);
    NO_TAIL_CALL();
}

/* By CPU time, so that being preempted brings no long silence after it. */
static void rest(double percent)
{
    static double rested_for;
    double busy_seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID) - rested_for;
    rested_for += busy_seconds;
    long ns = (long)(busy_seconds * (100 - percent) / percent * 1e9);
    nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static volatile double *map_clock(const char *path)
{
    void *clock = mmap(NULL, sizeof(double), PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (clock == MAP_FAILED) {
        perror(path);
        exit(2);
    }
    return clock;
}

int main(int argc, char **argv)
{
    const Variant *variants[MAX_NAMES] = {VARIANTS};
    int count = 0;
    for (char *name; argc > 1 && count < MAX_NAMES && (name = strsep(&argv[1], ","));)
        variants[count++] = find_variant(name);
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 0;
    double percent = argc > 3 ? strtod(argv[3], NULL) : 100;

    const char *clock_path = getenv("BURNER_CLOCK");
    volatile double *clock = clock_path ? map_clock(clock_path) : NULL;
    signal(SIGUSR1, on_signal);
    signal(SIGTERM, on_signal);
    signal(SIGINT, on_signal);
    double end = seconds_on(CLOCK_MONOTONIC) + seconds;
    for (unsigned serial = 0; !stopping; serial++) {
        if (seconds > 0 && seconds_on(CLOCK_MONOTONIC) >= end)
            break;
        serve_request(variants[count ? switches % count : 0], serial);
        if (clock)
            *clock = seconds_run();
        if (percent > 0 && percent < 100)
            rest(percent);
    }
    return 0;
}
