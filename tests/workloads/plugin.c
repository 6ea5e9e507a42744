/* A library for `shapes load`. Its two builds are the same size but have different frames, so one
 * can take the other's address and a stale rule shows. */
#include "tests/workloads/spin.h"

#ifdef SECOND
#define PLUGIN_WORK second_work
#define ROOM 2000
#else
#define PLUGIN_WORK first_work
#define ROOM 1000
#endif

void plugin_enter(void);

SPINNER(PLUGIN_WORK)

void plugin_enter(void)
{
    volatile char room[ROOM];
    room[0] = 0;
    PLUGIN_WORK(1000000);
    (void)room[0];
}
