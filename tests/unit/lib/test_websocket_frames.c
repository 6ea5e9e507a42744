#include "lib/net/websocket_frames.h"
#include "tests/unit/support/test.h"

#define BYTES(text) (const guint8 *)(text), sizeof(text) - 1

static void record(FrameKind kind, GBytes *payload, void *seen)
{
    g_string_append_printf(seen, "%d:%s ", kind, (const char *)g_bytes_get_data(payload, NULL));
    g_bytes_unref(payload);
}

/* What was delivered, and then the error. */
static char *read_in_pieces(const guint8 *bytes, size_t size, size_t piece)
{
    GString *seen = g_string_new("");
    FrameReader *reader = frame_reader_new(8, record, seen);
    g_autoptr(GError) error = NULL;
    for (size_t at = 0; at < size && !error; at += piece)
        frame_reader_feed(reader, bytes + at, MIN(piece, size - at), &error);
    frame_reader_free(reader);
    g_string_append(seen, error ? error->message : "");
    return g_string_free(seen, false);
}

static void assert_reads(const guint8 *bytes, size_t size, const char *expected)
{
    for (size_t piece = 1; piece <= size; piece++) {
        g_autofree char *seen = read_in_pieces(bytes, size, piece);
        assert_string_equal(seen, expected);
    }
}

static void test_frames_read_the_same_wherever_the_stream_is_cut(void **state)
{
    assert_reads(BYTES("\x01\x03Hel\x89\x02hi\x80\x02lo"), "9:hi 1:Hello ");
    assert_reads(BYTES("\x82\x7e\0\x02xy\x81\0\x82\x7f\0\0\0\0\0\0\0\x01z\x88\0"),
                 "2:xy 1: 2:z 8: ");
}

static void test_the_limit_counts_all_fragments_and_any_stated_length(void **state)
{
    const char *over = "a message is over the limit of 8 bytes";
    assert_reads(BYTES("\x01\x04wxyz\x80\x04wxyz"), "1:wxyzwxyz ");
    assert_reads(BYTES("\x01\x04wxyz\x80\x05"), over);
    assert_reads(BYTES("\x01\x01w\x80\x7f\xff\xff\xff\xff\xff\xff\xff\xff"), over);
}

static void test_frames_that_the_protocol_forbids_are_refused(void **state)
{
    assert_reads(BYTES("\x81\x81"), "a WebSocket frame cannot start with 81 81"); /* masked */
    assert_reads(BYTES("\xc1\x01"), "a WebSocket frame cannot start with c1 01"); /* compressed */
    assert_reads(BYTES("\x80\x01"), "a WebSocket frame cannot start with 80 01"); /* no start */
    assert_reads(BYTES("\x01\0\x81\0"), "a WebSocket frame cannot start with 81 00"); /* no end */
    assert_reads(BYTES("\x09\x01"), "a WebSocket frame cannot start with 09 01"); /* half a ping */
    assert_reads(BYTES("\x89\x7e\x01\0"), "a WebSocket frame cannot start with 89 7e");
    assert_reads(BYTES("\x83\x01"), "a WebSocket frame cannot start with 83 01");
}

static void assert_written(size_t size, const guint8 *header, size_t header_size)
{
    g_autofree char *payload = g_strnfill(size, 'k');
    g_autoptr(GBytes) frame = websocket_frame_new(FRAME_BINARY, payload, size);
    const guint8 *bytes = g_bytes_get_data(frame, NULL), *key = bytes + header_size;
    assert_int_equal(g_bytes_get_size(frame), header_size + 4 + size);
    assert_memory_equal(bytes, header, header_size);
    for (size_t i = 0; i < size; i++)
        assert_int_equal(key[4 + i] ^ key[i % 4], 'k');
}

static void test_a_written_frame_is_masked_and_has_the_shortest_length(void **state)
{
    assert_written(0, BYTES("\x82\x80"));
    assert_written(125, BYTES("\x82\xfd"));
    assert_written(126, BYTES("\x82\xfe\0\x7e"));
    assert_written(65535, BYTES("\x82\xfe\xff\xff"));
    assert_written(65536, BYTES("\x82\xff\0\0\0\0\0\x01\0\0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_read_the_same_wherever_the_stream_is_cut),
        cmocka_unit_test(test_the_limit_counts_all_fragments_and_any_stated_length),
        cmocka_unit_test(test_frames_that_the_protocol_forbids_are_refused),
        cmocka_unit_test(test_a_written_frame_is_masked_and_has_the_shortest_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
