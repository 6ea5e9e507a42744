#include "agent/symbols/elf/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* The demangler's stack grows with the symbol; its own limit refuses common template names. */
#define MAX_MANGLED_LENGTH 8192

static void drop_copy_marks(char *name)
{
    static const char *const marks[] = {".cold",      ".part.", ".isra.",      ".constprop.",
                                        ".lto_priv.", ".llvm.", ".localalias", ".__uniq."};
    char *dot = strchr(name, '.');
    for (size_t i = 0; dot && dot > name && i < G_N_ELEMENTS(marks); i++)
        if (g_str_has_prefix(dot, marks[i]))
            *dot = '\0';
}

char *demangle_symbol(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    const char *stub = g_str_equal(symbol + length, "@plt") ? "@plt" : "";
    g_autofree char *name = g_strndup(symbol, length);

    g_autofree char *demangled = NULL;
    if (name[0] == '_' && length <= MAX_MANGLED_LENGTH)
        demangled = cplus_demangle(name, DMGL_AUTO | DMGL_NO_RECURSE_LIMIT);
    if (!demangled)
        drop_copy_marks(name);
    return g_strconcat(demangled ? demangled : name, stub, NULL);
}
