/* What the agent reads from a parser child, which a file may have taken over. */
#include "agent/symbols/frame_codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(StackTable) table = stack_table_new();
    for (Cursor cursor = {.rest = {data, size}}; cursor.rest.size && !cursor.failed;) {
        Reach reach;
        StackId frames = frame_codec_read(&cursor, table, (Frame){.offset = 1}, &reach);
        g_assert(frames != STACK_ROOT);
    }
    return 0;
}
