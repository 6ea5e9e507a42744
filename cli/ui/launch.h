/* Opens a secret link in the user's browser. Every account can read a command line, so the browser
 * is given a page that only the user can read, and which leads on to the link. */
#pragma once

#include <glib.h>

typedef struct Launch Launch;

Launch *launch_browser(const char *link, GError **error);

/* Removes the page. */
void launch_free(Launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Launch, launch_free)
