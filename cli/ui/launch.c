#include "cli/ui/launch.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "lib/base/error.h"

#ifdef __APPLE__
#define OPENER "open"
#else
#define OPENER "xdg-open"
#endif

struct Launch {
    char *folder, *page;
};

/* A browser in a snap has a /tmp of its own, and may read only the home folder's unhidden files. */
static const char *readable_place(void)
{
    g_autofree char *snaps = g_build_filename(g_get_home_dir(), "snap", NULL);
    return g_file_test(snaps, G_FILE_TEST_IS_DIR) ? g_get_home_dir() : g_get_tmp_dir();
}

Launch *launch_browser(const char *link, GError **error)
{
    g_autofree char *folder = g_build_filename(readable_place(), "kiln-ui-XXXXXX", NULL);
    if (!g_mkdtemp(folder)) {
        fail_with(error, KILN_ERROR_FAILED, "%s: %s", folder, g_strerror(errno));
        return NULL;
    }
    g_autoptr(Launch) launch = g_new(Launch, 1);
    g_autofree char *page = g_build_filename(folder, "open.html", NULL);
    launch->page = g_canonicalize_filename(page, NULL);
    launch->folder = g_steal_pointer(&folder);
    g_autofree char *html = g_markup_printf_escaped(
        "<!doctype html><title>Kiln</title><meta http-equiv=\"refresh\" content=\"0; url=%s\">"
        "<a href=\"%s\">Open Kiln</a>\n",
        link, link);
    if (!g_file_set_contents_full(launch->page, html, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return NULL;

    g_autofree char *address = g_filename_to_uri(launch->page, NULL, error);
    const char *browser = g_getenv("BROWSER");
    const char *command[] = {browser && *browser ? browser : OPENER, address, NULL};
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    return address && g_spawn_async(NULL, (char **)command, NULL, flags, NULL, NULL, NULL, error)
               ? g_steal_pointer(&launch)
               : NULL;
}

void launch_free(Launch *launch)
{
    g_remove(launch->page);
    g_rmdir(launch->folder);
    g_free(launch->page);
    g_free(launch->folder);
    g_free(launch);
}
