/* Reads a command line as kubectl does: flags go anywhere before `--`, and `-ojson`, `-o json`,
 * `-o=json`, `--output json` and `--output=json` are the same. Values are checked while parsing, so
 * reading them cannot fail. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FLAG_SWITCH,   /* takes no value, or =true or =false */
    FLAG_TEXT,     /* may repeat: args_text gives the last value and args_list all */
    FLAG_PATH,     /* text, with a leading ~/ expanded: shells leave it alone after `=` */
    FLAG_CHOICE,   /* one of the words in `value`, such as "table|json|csv" */
    FLAG_NUMBER,   /* 0 to INT32_MAX */
    FLAG_PERCENT,  /* "10" or "10%" */
    FLAG_DURATION, /* "30s" */
} FlagKind;

typedef struct {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    FlagKind kind;
    const char *value;    /* what help calls the value, such as "FILE" */
    const char *fallback; /* the default as a user would type it, or NULL */
    const char *help;
} Flag;

typedef struct {
    const char *title; /* its heading in the help; groups in a row may share one */
    const Flag *flags; /* ends with {0} */
} FlagGroup;

typedef struct Args Args;

/* `groups` and `words` end with NULL, and must outlive the result. */
Args *args_parse(const FlagGroup *const *groups, char *const *words, GError **error);
void args_free(Args *args);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Args, args_free)

/* The words that are not flags, before `--`. args_operand is NULL past the last. */
unsigned args_count(const Args *args);
const char *args_operand(const Args *args, unsigned index);

/* The words after `--`, ending with NULL; or NULL if there is no `--`. */
char *const *args_rest(const Args *args);

/* For a command that runs no program, `--` only ends the flags. */
void args_take_rest_as_operands(Args *args);

/* Whether the user typed the flag. */
bool args_given(const Args *args, const char *name);

/* The value, else the default, else NULL or 0: also for a flag that the command lacks. */
const char *args_text(const Args *args, const char *name);
bool args_switch(const Args *args, const char *name);
int args_number(const Args *args, const char *name);
double args_percent(const Args *args, const char *name);
int64_t args_duration(const Args *args, const char *name);

/* Every value typed for the flag, ending with NULL. */
const char *const *args_list(const Args *args, const char *name);

/* Fails if the user typed both flags. */
bool args_exclusive(const Args *args, const char *a, const char *b, GError **error);

/* The flag whose value is the word after `word` ("--out", "-An"), or NULL. */
const Flag *flag_awaiting_value(const FlagGroup *const *groups, const char *word);
