/* The labels that say where an uploaded run came from. */
#pragma once

#include "lib/profile/labels.h"

/* `service`, `branch` and `commit`, as far as GitHub Actions, GitLab CI or Jenkins has put them in
 * the environment. The service is the project's name and "-ci". */
Labels *origin_from_environment(char **environment);

/* Asks git, in the working directory, for those of the three that `labels` lacks. */
void origin_complete_from_git(Labels *labels);

/* Sets `commit_time`, unless it is set, if the commit is a hash that git knows. */
void origin_date_commit(Labels *labels);
