#include "collector/store/profile_id.h"

#include <glib.h>
#include <inttypes.h>

#define ID_HEAD_DIGITS 11

void profile_id_format(ProfileId id, char *text)
{
    g_snprintf(text, STORE_ID_SIZE, "%08x%03x%" PRIx64, id.tag, id.window, id.row);
}

bool profile_id_parse(const char *text, ProfileId *id)
{
    size_t length = strlen(text);
    if (length <= ID_HEAD_DIGITS || length > ID_HEAD_DIGITS + 15 ||
        strspn(text, "0123456789abcdef") != length)
        return false;
    char head[ID_HEAD_DIGITS + 1];
    g_strlcpy(head, text, sizeof head);
    uint64_t place = g_ascii_strtoull(head, NULL, 16);
    *id =
        (ProfileId){place >> 12, place & 0xfff, g_ascii_strtoull(text + ID_HEAD_DIGITS, NULL, 16)};
    return true;
}
