/* Flat tar archives that prove themselves whole. The last member lists each other one's name, size
 * and checksum, so one that is cut short or has a flipped bit is refused. Both ends stream. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* False, with the error, ends the work. */
typedef bool ArchiveBytes(const char *bytes, size_t length, void *data, GError **error);

typedef struct ArchiveWriter ArchiveWriter;

ArchiveWriter *archive_writer_new(ArchiveBytes *output, void *data);
void archive_writer_free(ArchiveWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveWriter, archive_writer_free)

/* Begins a member, whose name has under 100 bytes. Exactly `size` bytes must follow. */
bool archive_add(ArchiveWriter *writer, const char *name, uint64_t size, GError **error);
bool archive_write(ArchiveWriter *writer, const void *bytes, size_t length, GError **error);
bool archive_end(ArchiveWriter *writer, GError **error);

typedef struct {
    /* Either may be NULL. A name is of letters, digits and "+-.", and starts with no sign. */
    bool (*member)(const char *name, void *data, GError **error);
    ArchiveBytes *content;
    void *data;
} ArchiveVisitor;

typedef struct ArchiveReader ArchiveReader;

ArchiveReader *archive_reader_new(ArchiveVisitor visitor);
void archive_reader_free(ArchiveReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveReader, archive_reader_free)

/* Takes the archive's next bytes. */
bool archive_read(ArchiveReader *reader, const char *bytes, size_t length, GError **error);

/* Nothing that the visitor was given can be trusted until this has passed. */
bool archive_check_end(const ArchiveReader *reader, GError **error);
