#include "collector/store/crowd.h"

typedef struct {
    int64_t time;
    unsigned container;
    double change;
} Edge;

struct Crowd {
    GPtrArray *containers;
    GArray *edges;
};

Crowd *crowd_new(void)
{
    Crowd crowd = {g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(Edge))};
    return g_memdup2(&crowd, sizeof crowd);
}

void crowd_free(Crowd *crowd)
{
    g_ptr_array_unref(crowd->containers);
    g_array_unref(crowd->edges);
    g_free(crowd);
}

void crowd_add(Crowd *crowd, const char *container, Span span, double pods)
{
    unsigned place = crowd->containers->len;
    if (!g_ptr_array_find_with_equal_func(crowd->containers, container, g_str_equal, &place))
        g_ptr_array_add(crowd->containers, (char *)container);
    g_array_append_vals(crowd->edges, ((Edge[]){{span.from, place, pods}, {span.to, place, -pods}}),
                        2);
}

static int compare_edges(const void *a, const void *b)
{
    const Edge *left = a, *right = b;
    return (left->time > right->time) - (left->time < right->time);
}

int64_t crowd_take_time(Crowd *crowd)
{
    g_array_sort(crowd->edges, compare_edges);
    g_autofree double *running = g_new0(double, crowd->containers->len);
    const Edge *edges = (const Edge *)crowd->edges->data;
    double time = 0;
    for (unsigned i = 0; i + 1 < crowd->edges->len; i++) {
        running[edges[i].container] += edges[i].change;
        double most = 0;
        for (unsigned c = 0; edges[i + 1].time > edges[i].time && c < crowd->containers->len; c++)
            most = MAX(most, running[c]);
        time += most * (double)(edges[i + 1].time - edges[i].time);
    }
    g_array_set_size(crowd->edges, 0);
    g_ptr_array_set_size(crowd->containers, 0);
    return time < 0x1p62 ? (int64_t)(time + 0.5) : INT64_MAX;
}
