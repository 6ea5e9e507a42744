/* Writes the file that --out names. "-" is standard output. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether the file could be written. Ask before work that would be lost otherwise. */
bool out_file_check(const char *path, GError **error);

/* Replaces the file in one step, so that a failure leaves an existing one as it was. It keeps the
 * file's permissions, follows a symbolic link, and writes straight into a pipe or a device. */
bool out_file_write(const char *path, const void *data, size_t size, GError **error);

/* The same, a piece at a time, and a new file is for its owner's eyes only. */
typedef struct OutStream OutStream;

OutStream *out_stream_open(const char *path, GError **error);
bool out_stream_write(OutStream *stream, const void *data, size_t size, GError **error);
bool out_stream_finish(OutStream *stream, GError **error);

/* One that was not finished leaves no file. */
void out_stream_free(OutStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutStream, out_stream_free)
