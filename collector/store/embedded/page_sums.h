/* A layer under SQLite that keeps a checksum in the last bytes of each page, in the file and in its
 * log. A page that fails it is not given to SQLite: the read fails with SQLITE_IOERR_DATA. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PAGE_BYTES 4096
#define PAGE_SUM_BYTES 8 /* a file must be made with this many reserved in each page */

/* The layer beneath. It keeps the log's index on the heap instead of in a file, so that reading
 * needs no free space, but only for files that are opened for writing. */
#define PLAIN_VFS "unix-excl"

/* The name to open a file with. */
const char *page_sums_vfs(void);

/* Sets the checksum of a page that lies at `offset` in its file. */
void page_sums_stamp(uint8_t *page, int64_t offset);
