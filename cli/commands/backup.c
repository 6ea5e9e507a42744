#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "cli/remote/remote.h"
#include "lib/base/archive.h"
#include "lib/profile/units.h"

typedef struct {
    OutStream *out;
    ArchiveReader *reader;
    uint64_t bytes;
} Download;

static bool take(const char *bytes, size_t size, void *data, GError **error)
{
    Download *download = data;
    download->bytes += size;
    return archive_read(download->reader, bytes, size, error) &&
           out_stream_write(download->out, bytes, size, error);
}

static int run(const Args *args, GError **error)
{
    const char *path = args_operand(args, 0);
    if (g_str_equal(path, "-") && isatty(STDOUT_FILENO)) {
        fail_with(error, KILN_ERROR_USAGE, "a backup is not for a terminal: name a file");
        return STATUS_USAGE;
    }
    g_autoptr(Remote) remote = remote_new(args, interrupt_catch());
    g_autoptr(OutStream) out = out_stream_open(path, error);
    if (!out)
        return STATUS_FAILED;
    g_autoptr(ArchiveReader) reader = archive_reader_new((ArchiveVisitor){0});
    Download download = {out, reader};
    if (!remote_download(remote, "/api/v1/backup", take, &download, error) ||
        !archive_check_end(reader, error)) {
        if (download.bytes)
            g_prefix_error(error, "the backup is not whole, and the collector's log may say why: ");
        return STATUS_FAILED;
    }
    if (!out_stream_finish(out, error))
        return STATUS_FAILED;
    g_autofree char *size = value_format((double)download.bytes, "bytes");
    report_note("Saved a backup of %s.", size);
    return STATUS_DONE;
}

const Command backup_command = {
    .name = "backup",
    .summary = "Save all that the collector has stored, while it runs",
    .usage = "FILE",
    .description =
        "FILE gets a tar archive of the embedded store as it is at this moment; - is\n"
        "standard output. It is checked as it comes. It needs an account that may read and\n"
        "write every namespace, as kiln-user may. \"kiln-collector restore\" reads it.",
    .examples = "# Back up\n"
                "$ backup kiln.tar\n",
    .groups = {REMOTE_FLAGS},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
