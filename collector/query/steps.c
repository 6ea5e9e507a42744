#include "collector/query/steps.h"

#include "lib/base/time.h"

int64_t count_steps(int64_t from, int64_t to, int64_t step)
{
    return to > from ? (to - from - 1) / step + 1 : 0;
}

int64_t round_step(int64_t from, int64_t to, unsigned points)
{
    static const int SECONDS[] = {10,   20,   30,   60,   120,   300,  600,
                                  1200, 1800, 3600, 7200, 21600, 43200};
    for (size_t i = 0; i < G_N_ELEMENTS(SECONDS); i++) {
        int64_t step = SECONDS[i] * NS_PER_SECOND;
        if (count_steps(from - from % step, to, step) <= points)
            return step;
    }
    int64_t step = NS_PER_DAY;
    while (count_steps(from - from % step, to, step) > points)
        step += NS_PER_DAY;
    return step;
}
