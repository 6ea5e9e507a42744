#include "agent/symbols/kallsyms.h"

#include <stdio.h>
#include <stdlib.h>

#include "agent/elf/sorted.h"

/* The file gives no sizes. An address farther than this from a symbol is in something unlisted. */
#define MAX_FUNCTION_SIZE (128u << 10)

typedef struct __attribute__((packed)) {
    uint64_t address;
    uint32_t name; /* an offset into `names`; 0 marks the end of some code */
} Symbol;

struct Kallsyms {
    GArray *symbols;
    GString *names;
    uint64_t text_start, text_end;
};

/* Every function may have padding and a type check before it, each with a symbol. */
static bool is_function(char type, const char *name)
{
    return strchr("tTwW", type) && name[0] != '$' && !g_str_has_prefix(name, "__pfx_") &&
           !g_str_has_prefix(name, "__cfi_");
}

/* A line is "ffffffff81000000 T name", and for a module also a tab and "[module]". */
static void add_line(Kallsyms *kallsyms, char *line)
{
    char *rest;
    Symbol symbol = {.address = strtoull(line, &rest, 16)};
    if (!symbol.address || strnlen(rest, 4) < 4)
        return;
    char type = rest[1], *name = rest + 3;
    name[strcspn(name, ".\t\n")] = '\0'; /* a dot starts a mark such as .cold or .isra.0 */

    if (g_str_equal(name, "_stext"))
        kallsyms->text_start = symbol.address;
    if (g_str_equal(name, "_etext")) {
        kallsyms->text_end = symbol.address;
    } else if (name[0] && is_function(type, name)) {
        symbol.name = kallsyms->names->len;
        g_string_append_len(kallsyms->names, name, (gssize)strlen(name) + 1);
    } else {
        return;
    }
    g_array_append_val(kallsyms->symbols, symbol);
}

Kallsyms *kallsyms_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    g_autoptr(Kallsyms) kallsyms = g_new0(Kallsyms, 1);
    /* Room that is never touched costs nothing, while growing would leave holes in the heap. */
    kallsyms->symbols = g_array_sized_new(false, false, sizeof(Symbol), 300000);
    kallsyms->names = g_string_append_c(g_string_sized_new(7 << 20), '\0');
    for (char line[1024]; fgets(line, sizeof line, file);)
        add_line(kallsyms, line);
    fclose(file);

    g_array_sort(kallsyms->symbols, sorted_compare);
    return kallsyms->symbols->len ? g_steal_pointer(&kallsyms) : NULL;
}

void kallsyms_free(Kallsyms *kallsyms)
{
    g_array_unref(kallsyms->symbols);
    g_string_free(kallsyms->names, true);
    g_free(kallsyms);
}

/* Of the names at one address, the lowest is shown. A marker such as __sched_text_start shares its
 * address with a section's first function, which may have as many underscores: __schedule. */
static size_t rank_of(const char *name)
{
    bool is_marker = g_str_has_suffix(name, "_text_start") || g_str_has_suffix(name, "_text_end") ||
                     g_str_equal(name, "_stext") || g_str_equal(name, "_text");
    return is_marker ? SIZE_MAX : strspn(name, "_");
}

const char *kallsyms_find(const Kallsyms *kallsyms, uint64_t address)
{
    const Symbol *symbols = (const Symbol *)kallsyms->symbols->data;
    size_t count = sorted_count_up_to(symbols, kallsyms->symbols->len, sizeof(Symbol), 8, address);
    if (!count || address - symbols[count - 1].address >= MAX_FUNCTION_SIZE)
        return NULL;

    const char *best = NULL;
    for (size_t i = count; i && symbols[i - 1].address == symbols[count - 1].address; i--) {
        const char *name = kallsyms->names->str + symbols[i - 1].name;
        if (name[0] && (!best || rank_of(name) < rank_of(best)))
            best = name;
    }
    return best;
}

bool kallsyms_is_built_in(const Kallsyms *kallsyms, uint64_t address)
{
    return address >= kallsyms->text_start && address < kallsyms->text_end;
}
