#include "lib/base/archive.h"

#include <inttypes.h>
#include <tar.h>
#include <xxhash.h>

#define BLOCK_BYTES 512
#define LIST_NAME "contents"
#define LARGEST_OCTAL_SIZE UINT64_C(077777777777)
#define BINARY_SIZE_MARK 0x80

typedef struct {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], sum[8], type, link[100];
    char magic[TMAGLEN], version[TVERSLEN], rest[247];
} Header;
G_STATIC_ASSERT(sizeof(Header) == BLOCK_BYTES);

static const char zeros[2 * BLOCK_BYTES];

/* The list as it grows, which is the same at both ends. */
typedef struct {
    GString *text;
    XXH3_state_t *sum; /* of the present member */
    uint64_t size, left;
} Listing;

static Listing listing_new(void)
{
    return (Listing){g_string_new(NULL), XXH3_createState()};
}

static void listing_clear(Listing *listing)
{
    g_string_free(listing->text, TRUE);
    XXH3_freeState(listing->sum);
}

/* True at the member's end. */
static bool listing_take(Listing *listing, const void *bytes, size_t length)
{
    XXH3_64bits_update(listing->sum, bytes, length);
    listing->left -= length;
    if (!listing->left)
        g_string_append_printf(listing->text, " %016" PRIx64 "\n",
                               XXH3_64bits_digest(listing->sum));
    return !listing->left;
}

static void listing_begin(Listing *listing, const char *name, uint64_t size)
{
    g_string_append_printf(listing->text, "%s %" PRIu64, name, size);
    XXH3_64bits_reset(listing->sum);
    listing->size = listing->left = size;
    if (!size)
        listing_take(listing, "", 0);
}

static size_t padding_after(uint64_t size)
{
    return -size % BLOCK_BYTES;
}

static unsigned sum_of(Header header)
{
    unsigned sum = 0;
    memset(header.sum, ' ', sizeof header.sum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    return sum;
}

static Header header_of(const char *name, uint64_t size)
{
    Header header = {.mode = "0000644",
                     .owner = "0000000",
                     .group = "0000000",
                     .type = REGTYPE,
                     .magic = TMAGIC};
    g_strlcpy(header.name, name, sizeof header.name);
    memcpy(header.version, TVERSION, TVERSLEN);
    g_snprintf(header.time, sizeof header.time, "%011" PRIo64,
               (uint64_t)(g_get_real_time() / G_USEC_PER_SEC));
    if (size <= LARGEST_OCTAL_SIZE) {
        g_snprintf(header.size, sizeof header.size, "%011" PRIo64, size);
    } else {
        header.size[0] = (char)BINARY_SIZE_MARK;
        memcpy(header.size + sizeof header.size - sizeof size, &(uint64_t){GUINT64_TO_BE(size)},
               sizeof size);
    }
    g_snprintf(header.sum, sizeof header.sum, "%07o", sum_of(header));
    return header;
}

struct ArchiveWriter {
    ArchiveBytes *output;
    void *data;
    Listing listing;
};

ArchiveWriter *archive_writer_new(ArchiveBytes *output, void *data)
{
    return g_memdup2(&(ArchiveWriter){output, data, listing_new()}, sizeof(ArchiveWriter));
}

void archive_writer_free(ArchiveWriter *writer)
{
    listing_clear(&writer->listing);
    g_free(writer);
}

bool archive_add(ArchiveWriter *writer, const char *name, uint64_t size, GError **error)
{
    Header header = header_of(name, size);
    listing_begin(&writer->listing, name, size);
    return writer->output((const char *)&header, sizeof header, writer->data, error);
}

bool archive_write(ArchiveWriter *writer, const void *bytes, size_t length, GError **error)
{
    return !length ||
           (writer->output(bytes, length, writer->data, error) &&
            (!listing_take(&writer->listing, bytes, length) ||
             writer->output(zeros, padding_after(writer->listing.size), writer->data, error)));
}

bool archive_end(ArchiveWriter *writer, GError **error)
{
    g_autofree char *list = g_strdup(writer->listing.text->str);
    return archive_add(writer, LIST_NAME, strlen(list), error) &&
           archive_write(writer, list, strlen(list), error) &&
           writer->output(zeros, sizeof zeros, writer->data, error);
}

struct ArchiveReader {
    ArchiveVisitor visitor;
    Listing listing;
    Header header;
    size_t header_bytes, padding;
    char *list; /* what the last member must hold, once that has begun */
};

ArchiveReader *archive_reader_new(ArchiveVisitor visitor)
{
    return g_memdup2(&(ArchiveReader){visitor, listing_new()}, sizeof(ArchiveReader));
}

void archive_reader_free(ArchiveReader *reader)
{
    listing_clear(&reader->listing);
    g_free(reader->list);
    g_free(reader);
}

static bool refuse(GError **error)
{
    return fail_with(error, KILN_ERROR_INVALID, "it is damaged, or is no backup of Kiln's");
}

static uint64_t read_octal(const char *field, size_t size)
{
    g_autofree char *text = g_strndup(field, size);
    return g_ascii_strtoull(text, NULL, 8);
}

static bool begin_member(ArchiveReader *reader, GError **error)
{
    const Header *header = &reader->header;
    uint64_t size = read_octal(header->size, sizeof header->size);
    if ((uint8_t)header->size[0] == BINARY_SIZE_MARK) {
        memcpy(&size, header->size + sizeof header->size - sizeof size, sizeof size);
        size = GUINT64_FROM_BE(size);
    }
    g_autofree char *name = g_strndup(header->name, sizeof header->name);
    if (read_octal(header->sum, sizeof header->sum) != sum_of(*header) || header->type != REGTYPE ||
        !g_ascii_isalnum(*name) ||
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.")])
        return refuse(error);

    if (g_str_equal(name, LIST_NAME))
        reader->list = g_strdup(reader->listing.text->str);
    listing_begin(&reader->listing, name, size);
    reader->header_bytes = 0;
    reader->padding = padding_after(size);
    if (reader->list)
        return size == strlen(reader->list) || refuse(error);
    return !reader->visitor.member || reader->visitor.member(name, reader->visitor.data, error);
}

static bool take_content(ArchiveReader *reader, const char *bytes, size_t length, GError **error)
{
    uint64_t offset = reader->listing.size - reader->listing.left;
    listing_take(&reader->listing, bytes, length);
    if (reader->list)
        return memcmp(reader->list + offset, bytes, length) == 0 || refuse(error);
    return !reader->visitor.content ||
           reader->visitor.content(bytes, length, reader->visitor.data, error);
}

bool archive_read(ArchiveReader *reader, const char *bytes, size_t length, GError **error)
{
    for (size_t taken; length; bytes += taken, length -= taken) {
        if (reader->listing.left) {
            taken = MIN(length, reader->listing.left);
            if (!take_content(reader, bytes, taken, error))
                return false;
        } else if (reader->padding || reader->list) {
            taken = MIN(length, reader->padding ?: sizeof zeros);
            reader->padding -= MIN(taken, reader->padding);
            if (memcmp(bytes, zeros, taken) != 0)
                return refuse(error);
        } else {
            taken = MIN(length, BLOCK_BYTES - reader->header_bytes);
            memcpy((char *)&reader->header + reader->header_bytes, bytes, taken);
            reader->header_bytes += taken;
            if (reader->header_bytes == BLOCK_BYTES && !begin_member(reader, error))
                return false;
        }
    }
    return true;
}

bool archive_check_end(const ArchiveReader *reader, GError **error)
{
    return (reader->list && !reader->listing.left) ||
           fail_with(error, KILN_ERROR_INVALID, "it is cut short");
}
