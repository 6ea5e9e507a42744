#include "collector/store/line.h"

Line *line_enter(Line *line)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    for (unsigned place = line->entered++; line->left != place;)
        g_cond_wait(&line->moved, &line->lock);
    return line;
}

void line_leave(Line *line)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    if (++line->left != line->entered)
        g_cond_broadcast(&line->moved);
}

unsigned line_length(Line *line)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    return line->entered - line->left;
}
