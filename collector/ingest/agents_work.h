/* Puts agents' data under the memory budget. One thread decodes for all agents and one stores, so
 * neither waits long for room: an agent keeps what is refused for now, and sends it again. */
#pragma once

#include "collector/store/terms.h"
#include "proto/agent.pb-c.h"

/* About how much memory each step takes. */
size_t agents_work_to_read(const Kiln__Batch *batch);
size_t agents_work_to_store(const StoreWindow *window);

/* Runs `attempt`, for that agent's run, as work_run does. `bytes` is read afterwards, and is what
 * it last asked for. The error for want of memory is KILN_ERROR_LIMIT only if that is too much ever
 * to be worth sending again, and else KILN_ERROR_UNAVAILABLE. */
bool agents_work_run(const char *name, const char *run_id,
                     bool (*attempt)(void *data, GError **error), void *data, const size_t *bytes,
                     GError **error);
