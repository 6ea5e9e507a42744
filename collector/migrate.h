/* Copies an embedded store into ClickHouse. */
#pragma once

#include <stdio.h>

#include "collector/store/clickhouse/clickhouse.h"

/* Prints a line for each hour. It may be stopped and run again at any point: it passes over the
 * hours that it has finished, and what it copies twice counts once. It deletes nothing.
 * A corrupt hour does not stop it: it copies the others, and then fails with that file's name.
 * The same goes for a file that was thinned after an earlier run had copied from it. */
bool store_migrate(const char *folder, const ClickHouseOptions *to, FILE *progress, GError **error);
