#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/report.h"
#include "cli/remote/live.h"
#include "cli/source/query.h"
#include "cli/view/live_top.h"
#include "cli/view/screen.h"
#include "cli/view/view.h"

#define TICK_MS 100 /* how soon a key or a signal is noticed */
#define PIPED_ROWS 10
#define SCREEN_ROWS 200 /* more than a window holds, so that resizing needs no new subscription */
#define SCREEN_MARGIN 6 /* the lines round the table */

typedef struct {
    const Args *args;
    Source *source;
    Live *live;
    Screen *screen;   /* NULL if the output is not a table in a terminal */
    json_t *snapshot; /* the one shown; NULL before the first */
    unsigned shown;   /* how many have been */
    int64_t next_due; /* monotonic, in microseconds */
    bool by_total, paused;
    GHashTable *told; /* the warnings that a pipe's reader has had */
} Watch;

static void subscribe(Watch *watch)
{
    const Args *args = watch->args;
    g_autofree char *selector = source_selector_text(watch->source);
    g_autoptr(json_t) members =
        json_pack("{s:o, s:s, s:s, s:s, s:s, s:s, s:i}", "query", json_text(selector), "window",
                  args_text(args, "window"), "mode", "snapshots", "format", "top", "by",
                  args_text(args, "by"), "sort", watch->by_total ? "total" : "self", "limit",
                  view_limit(args, watch->screen ? SCREEN_ROWS : PIPED_ROWS));
    if (watch->source->type)
        json_object_set_new(members, "type", json_text(watch->source->type));
    query_add_filters(args, members);
    live_subscribe(watch->live, members);
}

static void draw(const Watch *watch)
{
    g_autoptr(GString) notes = g_string_new(NULL);
    int rows = (int)terminal_size(STDOUT_FILENO).rows - SCREEN_MARGIN;
    if (live_trouble(watch->live)) {
        live_top_line(notes, "Reconnecting: %s", live_trouble(watch->live));
        rows--;
    }
    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(watch->snapshot, "warnings"), index, warning) {
        if (query_warning_is_news(json_string_value(warning))) {
            live_top_line(notes, "warning: %s", json_string_value(warning));
            rows--;
        }
    }

    g_autoptr(GString) text = g_string_new(NULL);
    if (watch->snapshot)
        live_top_write(watch->source, watch->snapshot, MAX(rows, 1), text);
    g_string_append_printf(text, "\n%sq quit   s sort by %s   p %s\n", notes->str,
                           watch->by_total ? "self" : "total",
                           watch->paused ? "resume (paused)" : "pause");
    screen_draw(watch->screen, text->str);
}

static void print(Watch *watch)
{
    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(watch->snapshot, "warnings"), index, warning)
        if (json_is_string(warning) &&
            g_hash_table_add(watch->told, g_strdup(json_string_value(warning))))
            query_warn(json_string_value(warning));

    g_autoptr(GString) text = g_string_new(NULL);
    if (print_format(watch->args) == PRINT_JSON) {
        output_json_line(watch->snapshot);
    } else if (print_format(watch->args) == PRINT_CSV) {
        live_top_write_csv(watch->snapshot, watch->shown == 1, text);
    } else {
        g_string_append(text, watch->shown == 1 ? "" : "\n");
        live_top_write(watch->source, watch->snapshot, 0, text);
    }
    fputs(text->str, stdout);
    fflush(stdout);
}

/* Whether `update` is due. Updates come about once a second, so half of that counts as on time. */
static bool take_update(Watch *watch, json_t *update)
{
    int64_t now = g_get_monotonic_time();
    if (!update || watch->paused || now < watch->next_due)
        return false;
    watch->next_due = now + args_duration(watch->args, "interval") / 1000 - G_USEC_PER_SEC / 2;
    json_decref(watch->snapshot);
    watch->snapshot = json_incref(update);
    watch->shown++;
    return true;
}

/* Returns false to quit. */
static bool handle_key(Watch *watch, char key)
{
    if (key == 's') {
        watch->by_total = !watch->by_total;
        watch->paused = false;
        watch->next_due = 0;
        subscribe(watch);
    } else if (key == 'p' || key == ' ') {
        watch->paused = !watch->paused;
    }
    return key != 'q';
}

static bool follow(Watch *watch, const Cancel *interrupted, GError **error)
{
    unsigned count = args_number(watch->args, "count");
    while (!cancel_is_triggered(interrupted) && !ferror(stdout) &&
           (!count || watch->shown < count)) {
        g_autoptr(json_t) update = NULL;
        bool was_troubled = live_trouble(watch->live);
        if (!live_next(watch->live, TICK_MS, &update, error))
            return false;
        bool troubled = live_trouble(watch->live), taken = take_update(watch, update);

        char key = watch->screen ? screen_key(watch->screen) : 0;
        if (!handle_key(watch, key))
            break;
        if (watch->screen && (update || key || troubled))
            draw(watch);
        if (!watch->screen && troubled && !was_troubled && !cancel_is_triggered(interrupted))
            report_warning("reconnecting: %s", live_trouble(watch->live));
        if (!watch->screen && taken)
            print(watch);
    }
    return true;
}

/* The last table stays in the terminal. */
static void close_screen(Watch *watch)
{
    screen_free(watch->screen);
    g_autoptr(GString) text = g_string_new(NULL);
    if (watch->snapshot)
        live_top_write(watch->source, watch->snapshot, view_limit(watch->args, PIPED_ROWS), text);
    fputs(text->str, stdout);
}

static int run(const Args *args, GError **error)
{
    const Cancel *interrupted = interrupt_catch();
    g_autoptr(Remote) remote = remote_new(args, interrupted);
    g_autoptr(Source) source = source_query_from_operands(args, remote, 0, error);
    if (!source || !remote_route(remote, error))
        return STATUS_FAILED;

    g_autoptr(Live) live = live_new(remote);
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Watch watch = {.args = args, .source = source, .live = live, .told = told};
    watch.by_total = g_str_equal(args_text(args, "sort"), "total");
    watch.screen = print_format(args) == PRINT_TABLE ? screen_open() : NULL;
    subscribe(&watch);
    bool done = follow(&watch, interrupted, error);
    if (watch.screen)
        close_screen(&watch);
    json_decref(watch.snapshot);

    /* With SIGPIPE ignored, this is how a reader such as head says that it has enough. */
    struct pollfd output = {STDOUT_FILENO, POLLOUT};
    if (poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP))
        clearerr(stdout);
    return status_of(done);
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"window", 0, FLAG_DURATION, "DURATION", "30s", "How much of the past to show, up to 1h"},
        {"interval", 0, FLAG_DURATION, "DURATION", "1s", "The time between updates"},
        {"count", 0, FLAG_NUMBER, "N", NULL, "Stop after N updates"},
        {0},
    },
};

const Command watch_command = {
    .name = "watch",
    .summary = "Show the heaviest functions live",
    .usage = "[SOURCE]",
    .description =
        "In a terminal, the table redraws itself. Into a pipe, each update is a plain\n"
        "table, a line of JSON or rows of CSV. A lost connection is made again.\n" QUERY_HELP,
    .examples = "# Follow a Deployment\n"
                "$ watch deploy/web\n"
                "# Log the top five, once a minute\n"
                "$ watch deploy/web --window 1m --interval 1m --limit 5 -o json >> top.jsonl\n",
    .groups = {&output_flags, &limit_flags, &flags, &by_flags, &sort_flags, &namespace_flags,
               &source_flags, &filter_flags, REMOTE_FLAGS},
    .max_operands = 2,
    .run = run,
};
