#include "lib/base/log.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "lib/base/time.h"

static const char *level_name(GLogLevelFlags level)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
        return "error";
    if (level & G_LOG_LEVEL_WARNING)
        return "warning";
    return level & G_LOG_LEVEL_DEBUG ? "debug" : "info";
}

static void write_line(const char *domain, GLogLevelFlags level, const char *message, void *verbose)
{
    if ((level & G_LOG_LEVEL_DEBUG) && !verbose)
        return;
    g_autofree char *time = time_format(time_now() / NS_PER_SECOND * NS_PER_SECOND);
    g_autofree char *text = text_printable(message);
    fprintf(stderr, "%s %s: %s\n", time, level_name(level), text);
}

void log_init(bool verbose)
{
    g_log_set_default_handler(write_line, GINT_TO_POINTER(verbose));
}
