#include "collector/live/audits.h"

#include "collector/live/recent.h"
#include "collector/query/context.h"

#define MAX_RETRY_DELAY (2 * NS_PER_MINUTE)

typedef struct {
    int64_t window;
    int64_t due, not_before;
    double expected;
    bool reading;
} Audit;

struct Audits {
    GArray *pending;
    int64_t next_window; /* the first that has not had its regular audit put in `pending` */
};

Audits *audits_new(int64_t now)
{
    Audits *audits = g_new(Audits, 1);
    *audits =
        (Audits){g_array_new(FALSE, FALSE, sizeof(Audit)), window_floor(now - COMMIT_ALLOWANCE)};
    return audits;
}

void audits_free(Audits *audits)
{
    g_array_unref(audits->pending);
    g_free(audits);
}

static Audit *find(const Audits *audits, int64_t window)
{
    for (unsigned i = 0; i < audits->pending->len; i++)
        if (g_array_index(audits->pending, Audit, i).window == window)
            return &g_array_index(audits->pending, Audit, i);
    return NULL;
}

static Audit *find_or_add(Audits *audits, int64_t window)
{
    if (!find(audits, window))
        g_array_append_vals(audits->pending,
                            &(Audit){window, window + WINDOW_NS + COMMIT_ALLOWANCE}, 1);
    return find(audits, window);
}

void audits_note_streamed(Audits *audits, int64_t window, int64_t now)
{
    Audit *audit = find_or_add(audits, window);
    audit->due = audit->not_before = MAX(window + WINDOW_NS, now) + COMMIT_ALLOWANCE;
    audit->reading = false;
}

void audits_note_stored(Audits *audits, int64_t window, int64_t now)
{
    Audit *audit = find_or_add(audits, window);
    audit->due = MAX(audit->not_before, now);
    audit->reading = false;
}

bool audits_start(Audits *audits, int64_t now, int64_t oldest, int64_t *from, int64_t *to)
{
    for (audits->next_window = MAX(audits->next_window, oldest); audits->next_window <= now;
         audits->next_window += WINDOW_NS)
        find_or_add(audits, audits->next_window);

    *from = INT64_MAX;
    *to = 0;
    for (unsigned i = audits->pending->len; i-- > 0;) {
        Audit *audit = &g_array_index(audits->pending, Audit, i);
        audit->reading = audit->due <= now;
        if (audit->window < oldest) {
            g_array_remove_index_fast(audits->pending, i);
        } else if (audit->reading) {
            *from = MIN(*from, audit->window);
            *to = MAX(*to, audit->window + WINDOW_NS);
            /* When to try again, should the read fail. */
            audit->due = now + WINDOW_NS;
        }
    }
    return *from < *to;
}

bool audits_is_reading(const Audits *audits, int64_t window)
{
    const Audit *audit = find(audits, window);
    return audit && audit->reading;
}

void audits_finish(Audits *audits, int64_t window, double held, double stored, int64_t now)
{
    Audit *audit = find(audits, window);
    audit->reading = false;
    audit->expected = MAX(audit->expected, held);
    audit->due = now + CLAMP((now - window) / 4, WINDOW_NS, MAX_RETRY_DELAY);
    if (stored >= audit->expected)
        g_array_remove_index_fast(audits->pending, audit - (Audit *)audits->pending->data);
}
