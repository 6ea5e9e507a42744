#include "collector/store/embedded/backup.h"

#include "collector/api/handlers.h"

static bool pass_on(const char *bytes, size_t length, void *sink, GError **error)
{
    return sink_write(sink, bytes, length) ||
           fail_with(error, KILN_ERROR_CANCELLED, "its client has left");
}

/* The answer has begun, so a failure can only cut it short. */
static void write_backup(Sink *sink, void *backup)
{
    g_autoptr(GError) error = NULL;
    if (backup_write(backup, pass_on, sink, &error))
        return;
    g_warning("a backup was cut short: %s", error->message);
    sink->failed = true;
}

bool handle_backup(ApiCall *call, GError **error)
{
    if (!params_check(call->params, error))
        return false;
    if (call->collector->options->clickhouse.url)
        return fail_with(error, KILN_ERROR_USAGE,
                         "this collector keeps its profiles in ClickHouse: back that up instead");
    g_autoptr(Backup) backup = backup_begin(call->collector->store, error);
    if (!backup)
        return false;
    http_add_header(call->request, "Content-Disposition", "attachment; filename=\"kiln.tar\"");
    http_respond_with_archive(call->request, "application/x-tar", write_backup, backup);
    return true;
}
