/* What a writer keeps in memory of the services in its file, so that a transaction appends only
 * what is new: each one's series and stack table. Any of it can be let go between transactions. */
#pragma once

#include "collector/store/embedded/growing_table.h"
#include "collector/store/series.h"

typedef struct OpenServices OpenServices;

/* Borrows the writer's connection. */
OpenServices *open_services_new(Database *db, bool limits_labels);
void open_services_free(OpenServices *services);

/* The time of the uses that follow. */
void open_services_set_time(OpenServices *services, int64_t now);

/* Whether all stacks of the series' service take less than `max_bytes`. */
bool open_services_has_room(OpenServices *services, const Series *series, size_t max_bytes,
                            GError **error);

/* A profile in the ids of one file, which hold for as long as it does. It starts as zeros. */
typedef struct {
    int64_t service, series;
    GArray *samples;
} Translated;

void translated_clear(Translated *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Translated, translated_clear)

/* Adds the next `count` samples to `row`. Returns the bytes of the service's table that wait to be
 * stored. */
size_t open_services_translate(OpenServices *services, const Series *series, ForeignSamples foreign,
                               unsigned count, Translated *row);

/* Writes what is new in the tables, and tells how many bytes each service has gained in the file.
 */
void open_services_store(OpenServices *services,
                         void (*gained)(void *data, int64_t service, int64_t bytes), void *data);

/* How many services this transaction has used. */
unsigned open_services_touched(const OpenServices *services);

size_t open_services_bytes(const OpenServices *services);

/* The rest are for between transactions. This frees at least so many bytes, the largest first. */
void open_services_shrink(OpenServices *services, size_t bytes);

/* Frees the services, and the translations of other tables, that were last used before these times.
 */
void open_services_forget_idle(OpenServices *services, int64_t services_before,
                               int64_t maps_before);

/* Frees the larger services that no agent is writing to. */
void open_services_forget_pushed(OpenServices *services);
