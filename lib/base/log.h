/* Daemons log with g_message, g_warning and g_debug: one line each, on standard error. */
#pragma once

#include <stdbool.h>

void log_init(bool verbose);
