#include "cli/frame/terminal.h"

#include <sys/ioctl.h>

TerminalSize terminal_size(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return (TerminalSize){0, 0};
    return (TerminalSize){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24};
}

static unsigned character_width(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

unsigned terminal_text_width(const char *text)
{
    unsigned width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

void terminal_append_line(GString *out, const char *text, unsigned width)
{
    if (!width || terminal_text_width(text) <= width) {
        g_string_append(out, text);
    } else {
        const char *end = text;
        for (unsigned used = 0; (used += character_width(end)) < width;)
            end = g_utf8_next_char(end);
        g_string_append(g_string_append_len(out, text, end - text), "…");
    }
    g_string_append_c(out, '\n');
}
