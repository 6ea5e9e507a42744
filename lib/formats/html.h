/* One HTML file that holds profiles and the web UI's viewer, and needs no network. */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/diff.h"

typedef struct HtmlReport HtmlReport;

HtmlReport *html_report_new(const char *title);
void html_report_free(HtmlReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HtmlReport, html_report_free)

/* Each adds one sheet; where there are several, the reader picks one by name. A page cannot fetch
 * what `max_nodes` folds, so DEFAULT_MAX_NODES is raised to HTML_MAX_NODES. */
#define HTML_MAX_NODES 100000
void html_report_add(HtmlReport *report, const char *name, const Profile *profile,
                     const TreeOptions *options);
void html_report_add_diff(HtmlReport *report, const char *name, const Diff *diff,
                          const TreeOptions *options);

/* The report has at least one sheet. */
void html_report_write(Sink *sink, const HtmlReport *report);
GBytes *html_report_encode(const HtmlReport *report);
