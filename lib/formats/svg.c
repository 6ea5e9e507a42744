#include "lib/formats/svg.h"

#include <math.h>

#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "lib/profile/units.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 18
#define TEXT_LINE_HEIGHT 18
#define CHARACTER_WIDTH 6.7 /* of the 11px monospace font */
#define NARROWEST 0.1

typedef struct {
    GString *out;
    const Profile *profile;
    const CallTree *tree;
    const Diff *diff;    /* or NULL */
    const double *sizes; /* of each node */
} Canvas;

static void append_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) allowed = g_string_new(printable); /* XML forbids these two */
    g_string_replace(allowed, "\uFFFE", "\uFFFD", 0);
    g_string_replace(allowed, "\uFFFF", "\uFFFD", 0);
    g_autofree char *escaped = g_markup_escape_text(allowed->str, -1);
    g_string_append(out, escaped);
}

static void append_number(GString *out, const char *attribute, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out, " %s=\"%s\"", attribute,
                           g_ascii_formatd(number, sizeof number, "%.1f", value));
}

/* A hue for each kind of frame, varied by name so that neighbours stand apart. */
static char *kind_colour(const Site *site)
{
    static const int HUES[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = 18, [FRAME_KERNEL] = 200, [FRAME_INLINED] = 36,    [FRAME_PYTHON] = 150,
        [FRAME_JVM] = 95,    [FRAME_JIT] = 270,    [FRAME_JAVASCRIPT] = 66, [FRAME_RUBY] = 330,
        [FRAME_PHP] = 232,   [FRAME_DOTNET] = 298,
    };
    if (site->name[0] == '[')
        return g_strdup("hsl(0,0%,80%)");
    guint hash = g_str_hash(site->name) * 2654435761U >> 16;
    return g_strdup_printf("hsl(%u,80%%,%u%%)", HUES[site->kind] + hash % 22, 66 + hash / 22 % 12);
}

static char *change_colour(double before, double after)
{
    double change = (after - before) / MAX(MAX(fabs(before), fabs(after)), DBL_MIN);
    int strength = (int)(MIN(fabs(change), 1) * 100);
    return g_strdup_printf("hsl(%d,%d%%,%d%%)", change > 0 ? 25 : 210, MIN(strength * 3, 90),
                           88 - strength / 4);
}

/* The tooltip's figures; sets the colour to go with them. */
static char *describe_node(const Canvas *canvas, uint32_t id, char **colour)
{
    const CallTree *tree = canvas->tree;
    NodeValue value = tree->values[id];
    if (canvas->diff) {
        double before = tree->base[id].total * canvas->diff->base_scale;
        double after = value.total * canvas->diff->scale;
        g_autofree char *base = value_format(before, canvas->diff->unit);
        g_autofree char *now = value_format(after, canvas->diff->unit);
        *colour = change_colour(before, after);
        return g_strdup_printf("base %s, new %s", base, now);
    }
    g_autofree char *total = value_format(value.total, canvas->profile->type.unit);
    g_autofree char *self = value_format(value.self, canvas->profile->type.unit);
    g_autofree char *share = value_format((double)value.total / canvas->sizes[0], "share");
    *colour = value.total < 0 ? g_strdup("hsl(210,70%,75%)")
              : id            ? kind_colour(&tree->sites[tree->nodes[id].site])
                              : g_strdup("hsl(0,0%,88%)");
    return g_strdup_printf("total %s (%s), self %s", total, share, self);
}

static void draw_label(GString *out, const char *name, double x, int y, double width)
{
    long room = (long)((width - 6) / CHARACTER_WIDTH);
    if (room < 3)
        return;
    bool cut = g_utf8_strlen(name, -1) > room;
    g_autofree char *shown = cut ? g_utf8_substring(name, 0, room - 1) : g_strdup(name);
    g_string_append(out, "<text");
    append_number(out, "x", x + 3);
    g_string_append_printf(out, " y=\"%d\">", y + 12);
    append_text(out, shown);
    g_string_append(out, cut ? "…</text>" : "</text>");
}

static void draw_node(const Canvas *canvas, uint32_t id, double x, int y, double width)
{
    GString *out = canvas->out;
    g_autofree char *name = site_to_string(&canvas->tree->sites[canvas->tree->nodes[id].site]);
    g_autofree char *colour = NULL;
    g_autofree char *figures = describe_node(canvas, id, &colour);

    g_string_append(out, "<g><title>");
    append_text(out, name);
    g_string_append_c(out, '\n');
    append_text(out, figures);
    g_string_append(out, "</title><rect");
    append_number(out, "x", x);
    append_number(out, "width", width > 2 ? width - 0.6 : width);
    g_string_append_printf(out, " y=\"%d\" height=\"%d\" rx=\"2\" fill=\"%s\"/>", y, ROW_HEIGHT - 1,
                           colour);
    draw_label(out, name, x, y, width);
    g_string_append(out, "</g>\n");
}

/* A node's total, but with negative values taking room too, so that callees fit below callers. */
static double *node_sizes(const CallTree *tree)
{
    double *sizes = g_new0(double, tree->count);
    for (uint32_t id = tree->count; id-- > 0;) {
        sizes[id] += fabs((double)tree->values[id].self) + fabs((double)tree->values[id].folded);
        if (id)
            sizes[tree->nodes[id].parent] += sizes[id];
    }
    return sizes;
}

/* Draws the root at `top` and its callees below, and returns where they end. */
static int draw_graph(const Canvas *canvas, int top)
{
    const CallTree *tree = canvas->tree;
    if (canvas->sizes[0] <= 0)
        return top;
    double scale = (WIDTH - 2.0 * MARGIN) / canvas->sizes[0];
    g_autofree double *next_x = g_new(double, tree->count); /* where a node's next child starts */
    int bottom = top;
    for (uint32_t id = 0; id < tree->count && memory_check(id, NULL); id++) {
        double width = canvas->sizes[id] * scale;
        double x = next_x[id] = id ? next_x[tree->nodes[id].parent] : MARGIN;
        if (id)
            next_x[tree->nodes[id].parent] += width;
        if (width < NARROWEST)
            continue;
        int y = top + (int)tree->nodes[id].depth * ROW_HEIGHT;
        draw_node(canvas, id, x, y, width);
        bottom = MAX(bottom, y + ROW_HEIGHT);
    }
    return bottom;
}

static void draw_line(GString *out, const char *style, const char *text, int *y)
{
    *y += TEXT_LINE_HEIGHT;
    g_string_append_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", style, MARGIN, *y);
    append_text(out, text);
    g_string_append(out, "</text>\n");
}

static char *summarize(const Canvas *canvas)
{
    const Profile *profile = canvas->profile;
    if (canvas->diff) {
        g_autofree char *base = value_format(canvas->diff->base_total, canvas->diff->unit);
        g_autofree char *now = value_format(canvas->diff->total, canvas->diff->unit);
        return g_strdup_printf(
            "%s, normalized by %s: base %s, new %s. Orange grew and blue shrank.",
            profile->type.name, normalize_name(canvas->diff->normalize), base, now);
    }
    g_autofree char *total = value_format(profile_total(profile), profile->type.unit);
    if (!profile->from)
        return g_strdup_printf("%s: %s", profile->type.name, total);
    g_autofree char *from = time_format(profile->from / NS_PER_SECOND * NS_PER_SECOND);
    g_autofree char *to = time_format(profile->to / NS_PER_SECOND * NS_PER_SECOND);
    return g_strdup_printf("%s: %s, from %s to %s", profile->type.name, total, from, to);
}

static bool has_negative(const CallTree *tree)
{
    for (uint32_t id = 0; id < tree->count; id++)
        if (tree->values[id].self < 0)
            return true;
    return false;
}

static GBytes *draw(Canvas canvas, const char *title, const GPtrArray *warnings)
{
    if (!memory_reserve(2 * sizeof(double) * canvas.tree->count, NULL))
        return g_bytes_new(NULL, 0);
    GString *out = canvas.out = g_string_new(NULL);
    g_autofree double *sizes = node_sizes(canvas.tree);
    canvas.sizes = sizes;
    g_autofree char *summary = summarize(&canvas);
    int y = MARGIN;
    draw_line(out, "title", title ? title : "Flame graph", &y);
    draw_line(out, "note", summary, &y);
    for (unsigned i = 0; i < warnings->len; i++)
        draw_line(out, "warning", warnings->pdata[i], &y);
    if (!canvas.diff && has_negative(canvas.tree))
        draw_line(out, "note", "Blue is negative. Widths and shares ignore the sign.", &y);
    int height = draw_graph(&canvas, y + MARGIN) + MARGIN;

    g_autofree char *head = g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
        "%d\">\n"
        "<style>text{font:11px monospace;fill:#1c1917}g text{pointer-events:none}"
        "g:hover rect{stroke:#1c1917}.title{font:bold 16px sans-serif}"
        ".note,.warning{font:12px sans-serif;fill:#57534e}.warning{fill:#b45309}</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        WIDTH, height, WIDTH, height);
    return g_string_free_to_bytes(g_string_append(g_string_prepend(out, head), "</svg>\n"));
}

GBytes *svg_encode(const Profile *profile, const TreeOptions *options, const char *title)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, options);
    return draw((Canvas){.profile = profile, .tree = tree}, title, profile->warnings);
}

GBytes *svg_encode_diff(const Diff *diff, const TreeOptions *options, const char *title)
{
    g_autoptr(CallTree) tree = call_tree_compare(diff->base, diff->profile, options);
    return draw((Canvas){.profile = diff->profile, .tree = tree, .diff = diff}, title,
                diff->warnings);
}
