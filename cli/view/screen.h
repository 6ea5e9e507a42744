/* The whole terminal, for a view that redraws itself and reads single keys. */
#pragma once

#include "cli/frame/terminal.h"

typedef struct Screen Screen;

/* NULL unless standard output is a terminal. Freeing it puts the terminal back as it was. */
Screen *screen_open(void);
void screen_free(Screen *screen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Screen, screen_free)

/* Replaces what is shown with the lines of `text`, which is printable, cut to fit. */
void screen_draw(const Screen *screen, const char *text);

/* A key that was pressed, or 0. It does not wait. */
char screen_key(const Screen *screen);
