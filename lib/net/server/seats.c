#include "lib/net/server/seats.h"

#include <sys/socket.h>

/* An idle connection keeps its memory for headers. */
#define MANY_SEATS 256

typedef struct {
    char *name;
    unsigned seats;
} Party;

struct Guest {
    Seats *seats;
    int socket;
    bool is_seated;
    Party *party;
    GList place; /* among the standing; its data is NULL if it is not one of them */
};

struct Seats {
    unsigned count;

    GMutex lock;
    unsigned taken;
    GHashTable *parties; /* by name; those with a seat */
    GQueue standing;     /* the oldest first */
};

Seats *seats_new(unsigned count)
{
    Seats *seats = g_new(Seats, 1);
    *seats =
        (Seats){count, .parties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return seats;
}

void seats_free(Seats *seats)
{
    g_hash_table_unref(seats->parties);
    g_free(seats);
}

static void leave(Guest *guest)
{
    Seats *seats = guest->seats;
    if (g_steal_pointer(&guest->place.data))
        g_queue_unlink(&seats->standing, &guest->place);
    seats->taken -= guest->is_seated;
    guest->is_seated = false;
    Party *party = g_steal_pointer(&guest->party);
    if (party && !--party->seats)
        g_hash_table_remove(seats->parties, party->name);
}

static void stand(Guest *guest)
{
    guest->place.data = guest;
    g_queue_push_tail_link(&guest->seats->standing, &guest->place);
}

/* Half of the spare ones are for those that are being closed. */
Guest *guest_new(Seats *seats, int socket)
{
    Guest *guest = g_memdup2(&(Guest){seats, socket}, sizeof *guest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seats->lock);
    while (seats->taken + seats->standing.length >= seats->count + SPARE_CONNECTIONS / 2) {
        Guest *oldest = g_queue_peek_head(&seats->standing);
        shutdown(oldest->socket, SHUT_RDWR);
        leave(oldest);
    }
    stand(guest);
    return guest;
}

void guest_free(Guest *guest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&guest->seats->lock);
    leave(guest);
    g_free(guest);
}

static bool check_room(const Seats *seats, const Party *party, GError **error)
{
    if (seats->taken == seats->count)
        return fail_with(error, KILN_ERROR_UNAVAILABLE,
                         "the limit of %u connections is reached; try again", seats->count);
    unsigned own = party ? party->seats : 0, left = seats->count - (seats->taken - own);
    return own < left - left / 4 ||
           fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "this caller holds its share of the limit of %u connections; close some, and "
                     "try again",
                     seats->count);
}

bool guest_seat(Guest *guest, const char *caller, GError **error)
{
    Seats *seats = guest->seats;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seats->lock);
    if (guest->is_seated && g_strcmp0(guest->party ? guest->party->name : NULL, caller) == 0)
        return true;
    leave(guest);
    Party *party = caller ? g_hash_table_lookup(seats->parties, caller) : NULL;
    if (!check_room(seats, party, error)) {
        stand(guest);
        return false;
    }
    if (caller && !party) {
        party = g_memdup2(&(Party){g_strdup(caller)}, sizeof *party);
        g_hash_table_insert(seats->parties, party->name, party);
    }
    if (party)
        party->seats++;
    seats->taken++;
    guest->party = party;
    guest->is_seated = true;
    return true;
}

bool guest_is_one_of_many(Guest *guest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&guest->seats->lock);
    return guest->party && guest->party->seats > MANY_SEATS;
}
