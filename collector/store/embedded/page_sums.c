/* SQLite sees zeros in place of each checksum, so that its own sums over the log still hold. */
#include "collector/store/embedded/page_sums.h"

#include <glib.h>
#include <sqlite3.h>
#include <xxhash.h>

#define VFS_NAME "kiln-page-sums"
#define SUMMED_BYTES (PAGE_BYTES - PAGE_SUM_BYTES)
#define LOG_HEADER_BYTES 32
#define FRAME_HEADER_BYTES 24

typedef struct {
    sqlite3_file base;
    bool is_database, is_log;
    sqlite3_file plain[];
} File;

static sqlite3_file *plain_of(sqlite3_file *file)
{
    return ((File *)file)->plain;
}

static uint64_t sum_of(const uint8_t *page, int64_t offset)
{
    return GUINT64_TO_LE(XXH3_64bits_withSeed(page, SUMMED_BYTES, offset));
}

void page_sums_stamp(uint8_t *page, int64_t offset)
{
    uint64_t sum = sum_of(page, offset);
    memcpy(page + SUMMED_BYTES, &sum, sizeof sum);
}

static int read_page(sqlite3_file *plain, uint8_t *page, int64_t offset)
{
    int result = plain->pMethods->xRead(plain, page, PAGE_BYTES, offset);
    if (result == SQLITE_IOERR_SHORT_READ) {
        sqlite3_int64 size = -1;
        plain->pMethods->xFileSize(plain, &size);
        return size ? SQLITE_IOERR_DATA : result;
    }
    if (result != SQLITE_OK)
        return result;
    uint64_t sum = sum_of(page, offset);
    if (memcmp(page + SUMMED_BYTES, &sum, sizeof sum) != 0)
        return SQLITE_IOERR_DATA;
    memset(page + SUMMED_BYTES, 0, PAGE_SUM_BYTES);
    return SQLITE_OK;
}

static int read_part_of_page(sqlite3_file *plain, void *bytes, int length, int64_t offset)
{
    uint8_t page[PAGE_BYTES];
    int64_t skipped = offset % PAGE_BYTES;
    if (skipped + length > PAGE_BYTES)
        return SQLITE_IOERR_DATA;
    int result = read_page(plain, page, offset - skipped);
    memcpy(bytes, page + skipped, length);
    return result;
}

static int file_read(sqlite3_file *base, void *bytes, int length, sqlite3_int64 offset)
{
    File *file = (File *)base;
    if ((file->is_database || file->is_log) && length == PAGE_BYTES)
        return read_page(file->plain, bytes, offset);
    if (file->is_database)
        return read_part_of_page(file->plain, bytes, length, offset);

    /* Whole frames are read to find the log's end, which may be torn. */
    int result = file->plain->pMethods->xRead(file->plain, bytes, length, offset);
    if (file->is_log && length == FRAME_HEADER_BYTES + PAGE_BYTES)
        memset((uint8_t *)bytes + length - PAGE_SUM_BYTES, 0, PAGE_SUM_BYTES);
    return result;
}

static int file_write(sqlite3_file *base, const void *bytes, int length, sqlite3_int64 offset)
{
    File *file = (File *)base;
    bool is_header = file->is_log && (length == LOG_HEADER_BYTES || length == FRAME_HEADER_BYTES);
    if (is_header || (!file->is_database && !file->is_log))
        return file->plain->pMethods->xWrite(file->plain, bytes, length, offset);

    static const uint8_t unused[PAGE_SUM_BYTES];
    if (length != PAGE_BYTES ||
        memcmp((const uint8_t *)bytes + SUMMED_BYTES, unused, sizeof unused) != 0)
        return SQLITE_IOERR_WRITE;
    uint8_t page[PAGE_BYTES];
    memcpy(page, bytes, sizeof page);
    page_sums_stamp(page, offset);
    return file->plain->pMethods->xWrite(file->plain, page, length, offset);
}

#define PASS_ON(method, ...) plain_of(file)->pMethods->method(plain_of(file), ##__VA_ARGS__)

static int file_close(sqlite3_file *file)
{
    return PASS_ON(xClose);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return PASS_ON(xTruncate, size);
}

static int file_sync(sqlite3_file *file, int flags)
{
    return PASS_ON(xSync, flags);
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    return PASS_ON(xFileSize, size);
}

static int file_lock(sqlite3_file *file, int kind)
{
    return PASS_ON(xLock, kind);
}

static int file_unlock(sqlite3_file *file, int kind)
{
    return PASS_ON(xUnlock, kind);
}

static int file_check_lock(sqlite3_file *file, int *reserved)
{
    return PASS_ON(xCheckReservedLock, reserved);
}

static int file_control(sqlite3_file *file, int operation, void *argument)
{
    return PASS_ON(xFileControl, operation, argument);
}

static int file_sector_size(sqlite3_file *file)
{
    return PASS_ON(xSectorSize);
}

static int file_traits(sqlite3_file *file)
{
    return PASS_ON(xDeviceCharacteristics);
}

static int index_map(sqlite3_file *file, int region, int size, int grow, void volatile **memory)
{
    return PASS_ON(xShmMap, region, size, grow, memory);
}

static int index_lock(sqlite3_file *file, int offset, int count, int flags)
{
    return PASS_ON(xShmLock, offset, count, flags);
}

static void index_barrier(sqlite3_file *file)
{
    PASS_ON(xShmBarrier);
}

static int index_unmap(sqlite3_file *file, int delete)
{
    return PASS_ON(xShmUnmap, delete);
}

/* Version 2 has no mapping of files, which would pass the checks by. */
static const sqlite3_io_methods methods = {
    .iVersion = 2,
    .xClose = file_close,
    .xRead = file_read,
    .xWrite = file_write,
    .xTruncate = file_truncate,
    .xSync = file_sync,
    .xFileSize = file_size,
    .xLock = file_lock,
    .xUnlock = file_unlock,
    .xCheckReservedLock = file_check_lock,
    .xFileControl = file_control,
    .xSectorSize = file_sector_size,
    .xDeviceCharacteristics = file_traits,
    .xShmMap = index_map,
    .xShmLock = index_lock,
    .xShmBarrier = index_barrier,
    .xShmUnmap = index_unmap,
};

static int file_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *base, int flags, int *given)
{
    sqlite3_vfs *plain = vfs->pAppData;
    File *file = (File *)base;
    file->is_database = flags & SQLITE_OPEN_MAIN_DB;
    file->is_log = flags & SQLITE_OPEN_WAL;
    file->plain->pMethods = NULL;
    int result = plain->xOpen(plain, name, file->plain, flags, given);
    base->pMethods = file->plain->pMethods ? &methods : NULL;
    return result;
}

const char *page_sums_vfs(void)
{
    static sqlite3_vfs vfs;
    static gsize registered;
    if (g_once_init_enter(&registered)) {
        sqlite3_vfs *plain = sqlite3_vfs_find(PLAIN_VFS);
        vfs = *plain;
        vfs.zName = VFS_NAME;
        vfs.szOsFile += (int)sizeof(File);
        vfs.pAppData = plain;
        vfs.xOpen = file_open;
        sqlite3_vfs_register(&vfs, false);
        g_once_init_leave(&registered, 1);
    }
    return VFS_NAME;
}
