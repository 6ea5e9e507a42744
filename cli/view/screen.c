#include "cli/view/screen.h"

#include <stdbool.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#define ENTER "\033[?1049h\033[?25l" /* the alternate screen, with no cursor */
#define LEAVE "\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

struct Screen {
    bool reads_keys;
    struct termios saved;
};

Screen *screen_open(void)
{
    if (!terminal_size(STDOUT_FILENO).columns)
        return NULL;
    Screen *screen = g_new0(Screen, 1);

    /* In the background, as under timeout(1), touching the keyboard would stop the process. */
    screen->reads_keys =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    if (screen->reads_keys) {
        struct termios keys = screen->saved;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
        /* Either would leave the shell on this screen. */
        keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    fputs(ENTER, stdout);
    return screen;
}

void screen_free(Screen *screen)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen->reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved);
    g_free(screen);
}

void screen_draw(const Screen *screen, const char *text)
{
    TerminalSize size = terminal_size(STDOUT_FILENO);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) frame = g_string_new(HOME);
    for (unsigned i = 0; lines[i] && lines[i + 1] && i + 1 < size.rows; i++)
        terminal_append_line(g_string_append(frame, ERASE_LINE), lines[i], size.columns);
    fputs(g_string_append(frame, ERASE_BELOW)->str, stdout);
    fflush(stdout);
}

char screen_key(const Screen *screen)
{
    char key = 0;
    return screen->reads_keys && read(STDIN_FILENO, &key, 1) == 1 ? key : 0;
}
