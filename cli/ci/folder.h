/* Writes the folder of `ci run`, which folder_layout.h describes. */
#pragma once

#include "lib/profile/profile.h"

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
