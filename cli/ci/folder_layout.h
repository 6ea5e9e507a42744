/* The folder that `ci run` writes and `ci compare` reads:
 *
 *     runs/001.cpu.pb.gz    one run, of one type
 *     runs/002.failed.cpu.pb.gz
 *     cpu.pb.gz             all runs of that type: their sum, or for a snapshot their mean
 *     report.html */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RUNS "runs"
#define REPORT "report.html"
#define RECIPE ".recipe"
#define FAILED "failed."
#define RUN_FILE "^[0-9]{3,9}\\.(failed\\.)?[^.]+\\.pb\\.gz$"
#define MAX_FOLDER_FILES 10000

/* The paths of the profile files in any folder and below it, sorted. Of a folder like the one
 * above, they are only those in runs/. */
GPtrArray *folder_list_profiles(const char *path, GError **error);

/* Whether the file is a run that failed or was cut short. */
bool folder_is_failed_run(const char *path);

/* How many runs were merged into this file of a folder; 0 for any other file. */
unsigned folder_count_merged(const char *path);

/* The names in a folder that match, sorted. */
GPtrArray *folder_list_names(const char *path, const char *pattern, GError **error);

/* "cpu.pb.gz" of "001.cpu.pb.gz". */
const char *folder_merged_name(const char *run_name);
