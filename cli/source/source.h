/* A SOURCE as the user typed it, with the flags that narrow it. Reading it is in load.h. */
#pragma once

#include "cli/remote/remote.h"
#include "cli/remote/resource.h"
#include "cli/source/range.h"

/* For the description in a command's help. */
#define SOURCE_HELP                                                                                \
    "SOURCE is a resource (deploy/web, svc/web, pod/web-0, sts/, ds/, job/, cronjob/, node/), a\n" \
    "selector such as '{service=\"web\", node=~\"spot-.*\"}', a profile file, - for standard\n"    \
    "input, or a URL. With no SOURCE, it is everything in the namespace."
#define QUERY_HELP                                                                                 \
    "SOURCE is a resource (deploy/web, svc/web, pod/web-0, sts/, ds/, job/, cronjob/, node/) or\n" \
    "a selector such as '{service=\"web\"}'. With no SOURCE, it is everything in the namespace."

extern const FlagGroup source_flags; /* -c, -l, --type */
extern const FlagGroup range_flags;  /* --since, --from, --to */
extern const FlagGroup sample_flags; /* --heaviest, --max-profiles */
extern const FlagGroup filter_flags; /* --show, --hide, --show-from, --hide-frames */

/* The groups of a command that asks the collector, and of one that reads any SOURCE. */
#define QUERY_FLAGS &namespace_flags, &source_flags, &range_flags
#define PROFILE_FLAGS QUERY_FLAGS, &sample_flags, &filter_flags

typedef enum {
    SOURCE_FILE,
    SOURCE_URL,
    SOURCE_QUERY,
} SourceKind;

typedef struct {
    const Args *args;
    Remote *remote;
    SourceKind kind;
    char *text;                   /* as typed; NULL for everything in the namespace */
    const ResourceKind *resource; /* or NULL */
    const char *resource_name;
    Selector *selector;    /* without the namespace below */
    const char *namespace; /* what -n or the context adds, or NULL */
    Range range;           /* all NULL where the selector has its own time or an id */

    /* For the command to set. */
    const char *type;         /* starts as --type; NULL for the default */
    const char *revision;     /* "current", "previous" or NULL */
    bool wants_sample_labels; /* such as `thread`; a query is faster without */

    json_t *types; /* see source_types */
} Source;

/* Borrows `args` and `remote`. An existing file wins over a resource of the same name. */
Source *source_new(const Args *args, Remote *remote, const char *text, GError **error);

/* From the operands at `first` and after: none, SOURCE, or KIND NAME as kubectl also takes. */
Source *source_from_operands(const Args *args, Remote *remote, unsigned first, GError **error);

/* The same, for a command that only the collector can answer. */
Source *source_query_from_operands(const Args *args, Remote *remote, unsigned first,
                                   GError **error);

void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

bool source_text_is_url(const char *text);

/* The selector with its namespace, as text. */
char *source_selector_text(const Source *source);

/* "deploy/web in namespace shop", or a file's name. */
char *source_name(const Source *source);

/* The name, and the range if it has one. */
char *source_describe(const Source *source);

/* The same for a file that outlasts the moment: with the times of `profile`. */
char *source_title(const Source *source, const Profile *profile);
