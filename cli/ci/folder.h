/* The folder that `ci run` writes and `ci compare` reads:
 *
 *     runs/001.cpu.pb.gz    one run, of one type
 *     runs/002.failed.cpu.pb.gz
 *     cpu.pb.gz             all runs of that type: their sum, or for a snapshot their mean
 *     report.html */
#pragma once

#include "lib/profile/profile.h"

#define MAX_FOLDER_FILES 10000

/* The paths of the profile files in any folder and below it, sorted. Of a folder like the one
 * above, they are only those in runs/. */
GPtrArray *folder_list_profiles(const char *path, GError **error);

/* Whether the file is a run that failed or was cut short. */
bool folder_is_failed_run(const char *path);

/* How many runs were merged into this file of a folder; 0 for any other file. */
unsigned folder_count_merged(const char *path);

typedef struct Folder Folder;

/* Creates the folder if need be. Its earlier runs are kept if `append`; otherwise they go when the
 * first new one is added. Other files are never overwritten. `recipe` says how the runs are made,
 * and adding to runs of another gets a warning. */
Folder *folder_open(const char *path, bool append, const char *recipe, GError **error);
void folder_free(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

/* Writes one run, which has a profile for each type. */
bool folder_add_run(Folder *folder, const GPtrArray *profiles, bool failed, GError **error);

/* Has the report show a profile of which the run has only some processes. */
void folder_show_whole(Folder *folder, const Profile *profile);

/* Writes the merged files, the report and any run that the command removed, and prints what they
 * hold. */
bool folder_finish(Folder *folder, const char *title, GError **error);
