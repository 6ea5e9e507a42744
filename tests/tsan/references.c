/* Atomic reference counts: what came before any unref comes before the last one frees the object.
 * Which is the last is known only inside GLib, so the unrefs of one object take turns. */
#include "tests/tsan/wrap.h"

#define UNSEEN __attribute__((no_sanitize("thread")))

typedef struct Turn {
    void *object;
    struct Turn *next;
} Turn;

/* TSan must not see this lock, or it would order all threads that unref anything. */
static GMutex lock;
static GCond turn_ended;
static Turn *turns;

static UNSEEN Turn **find_turn(const void *object)
{
    Turn **link = &turns;
    while (*link && (*link)->object != object)
        link = &(*link)->next;
    return link;
}

static UNSEEN void take_turn(Turn *turn, void *object)
{
    REAL(g_mutex_lock)(&lock);
    while (*find_turn(object))
        REAL(g_cond_wait)(&turn_ended, &lock);
    turn->object = object;
    turn->next = turns;
    turns = turn;
    REAL(g_mutex_unlock)(&lock);
    if (object) {
        __tsan_acquire(object);
        __tsan_release(object);
    }
}

static UNSEEN void end_turn(Turn *turn)
{
    REAL(g_mutex_lock)(&lock);
    *find_turn(turn->object) = turn->next;
    g_cond_broadcast(&turn_ended);
    REAL(g_mutex_unlock)(&lock);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define UNREF(name, parameters, arguments)                                                         \
    WRAP(void, name) parameters                                                                    \
    {                                                                                              \
        Turn turn;                                                                                 \
        take_turn(&turn, object);                                                                  \
        REAL(name) arguments;                                                                      \
        end_turn(&turn);                                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
UNREF(g_atomic_rc_box_release_full, (void *object, GDestroyNotify clear), (object, clear))
UNREF(g_atomic_rc_box_release, (void *object), (object))
UNREF(g_array_unref, (GArray *object), (object))
UNREF(g_ptr_array_unref, (GPtrArray *object), (object))
UNREF(g_bytes_unref, (GBytes *object), (object))
UNREF(g_hash_table_unref, (GHashTable *object), (object))
UNREF(g_regex_unref, (GRegex *object), (object))
