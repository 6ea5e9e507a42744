/* A refusal is logged, and most inputs are refused. A failed check of GLib's is a finding. */
#include <glib.h>

static void log_only_faults(const char *domain, GLogLevelFlags level, const char *message,
                            void *data)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL))
        g_log_default_handler(domain, level, message, data);
}

__attribute__((constructor)) static void set_up_logging(void)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_log_set_default_handler(log_only_faults, NULL);
}
