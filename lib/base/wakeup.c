#include "lib/base/wakeup.h"

static gboolean dispatch(GSource *source, GSourceFunc callback, void *data)
{
    g_source_set_ready_time(source, -1);
    return callback(data);
}

GSource *wakeup_source_new(GMainContext *context, GSourceFunc callback, void *data)
{
    static const GSourceFuncs functions = {.dispatch = dispatch};
    GSource *source = g_source_new((GSourceFuncs *)&functions, sizeof(GSource));
    g_source_set_callback(source, callback, data, NULL);
    g_source_attach(source, context);
    return source;
}

void wakeup_source_free(GSource *source)
{
    g_source_destroy(source);
    g_source_unref(source);
}
