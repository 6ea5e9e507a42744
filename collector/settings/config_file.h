/* A YAML file that stands for flags: `retention: 7d` is --retention=7d, `no-auth: true` is
 * --no-auth, and a list repeats its flag. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets those of the `entries` that the file has and the command line's `arguments` do not. */
bool config_file_apply(const char *path, const GOptionEntry *entries, char **arguments,
                       GError **error);
