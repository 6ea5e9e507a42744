/* Shares a server's connections among its callers. A connection takes a seat with its first request
 * that is let in, and is then its last caller's until it closes. Those with no seat get what is
 * left, and the oldest is closed when more come. Any thread may call these. */
#pragma once

#include "lib/base/error.h"

/* Connections past the limit are accepted, up to this many, to be told why they are refused. */
#define SPARE_CONNECTIONS 128

typedef struct Seats Seats;

Seats *seats_new(unsigned count);

/* Every guest must have been freed. */
void seats_free(Seats *seats);

/* One connection. Its socket must stay open until it is freed. */
typedef struct Guest Guest;

Guest *guest_new(Seats *seats, int socket);
void guest_free(Guest *guest);

/* A caller may take three quarters of what the others leave. With NULL, it may take any free seat.
 */
bool guest_seat(Guest *guest, const char *caller, GError **error);

/* Whether its caller has so many that this one should not be kept for a further request. */
bool guest_is_one_of_many(Guest *guest);
