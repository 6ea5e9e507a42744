#include "collector/store/embedded/witness.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

#include "collector/store/embedded/sealed_file.h"

GString *witness_text(Witness witness)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%020" PRId64 "\n%020" PRId64 "\n%020" PRId64 "\n", witness.commits,
                    witness.imports_from, witness.imports_to);
    text_seal(text);
    return text;
}

/* Its length never changes, so it is written in place: that needs no free space. */
void witness_save(const char *path, Witness witness)
{
    g_autofree char *own = g_strconcat(path, WITNESS_SUFFIX, NULL);
    if (!witness.commits && !witness.imports_to) {
        g_unlink(own);
        return;
    }
    g_autoptr(GString) text = witness_text(witness);
    int fd = open(own, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return;
    if (write(fd, text->str, text->len) != (ssize_t)text->len)
        g_unlink(own);
    close(fd);
}

bool witness_load(const char *path, Witness *witness)
{
    g_autofree char *own = g_strconcat(path, WITNESS_SUFFIX, NULL);
    g_auto(GStrv) lines = sealed_file_load(own);
    *witness = (Witness){0};
    if (lines && g_strv_length(lines) == 3)
        *witness =
            (Witness){g_ascii_strtoll(lines[0], NULL, 10), g_ascii_strtoll(lines[1], NULL, 10),
                      g_ascii_strtoll(lines[2], NULL, 10)};
    return lines;
}
