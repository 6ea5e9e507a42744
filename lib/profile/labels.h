/* The labels of a profile: name and value pairs, sorted by name. An empty value is the same as no
 * label, as in Prometheus. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "lib/base/json.h"
#include "proto/table.pb-c.h"

#define MAX_LABELS 64
#define MAX_LABEL_NAME_BYTES 128
#define MAX_LABEL_VALUE_BYTES 2048
#define LABEL_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* Only an agent sets this, on the profiles of what runs outside pods. */
#define NODE_UNIT_LABEL "node_unit"

typedef struct {
    char *name;
    char *value;
} Label;

typedef struct {
    Label *items;
    unsigned count;
} Labels;

Labels *labels_new(void);
Labels *labels_copy(const Labels *labels);
void labels_free(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)

/* Copies both strings. A NULL or empty value removes the label. */
void labels_set(Labels *labels, const char *name, const char *value);
void labels_set_printf(Labels *labels, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Sets each of the labels in `other`. */
void labels_merge(Labels *labels, const Labels *other);

/* Sets the label in a user's "name=value". */
bool labels_set_pair(Labels *labels, const char *pair, GError **error);

/* The value, or "". */
const char *labels_get(const Labels *labels, const char *name);

/* Checks the limits above, that values are UTF-8, that names match [A-Za-z_][A-Za-z0-9_]*, and
 * that none is `id` or `timestamp`, which selectors reserve. */
bool labels_validate(const Labels *labels, GError **error);

/* A valid name for a foreign one: "app.kubernetes.io/name" gives "app_kubernetes_io_name", and
 * "id" gives "_id". */
char *label_name_sanitize(const char *name);

/* Whether a sample's label of this name stands in where its profile has none. Not for those that
 * say whose a profile is. */
bool label_may_be_samples(const char *name);

/* For labels that a caller has chosen: moves NODE_UNIT_LABEL to a name that claims nothing. */
void labels_disown_node_unit(Labels *labels);

/* A GHashFunc and a GEqualFunc. */
guint labels_hash(const void *labels);
gboolean labels_equal(const void *a, const void *b);

/* Appends the value as a selector has it between quotes. Only in a regular expression is a bar
 * left as it is. */
void label_value_escape(GString *out, const char *value, bool is_regex);

/* {a="1", b="2"}: a selector for these labels. */
char *labels_to_string(const Labels *labels);

json_t *labels_to_json(const Labels *labels);

/* From a JSON object of strings; other members are left out. */
Labels *labels_from_json(const json_t *object);

/* One block to g_free, holding `labels->count` messages that borrow the strings. */
Kiln__Label **labels_to_proto(const Labels *labels);

/* NULL unless the labels are valid. */
Labels *labels_from_proto(Kiln__Label *const *messages, size_t count, GError **error);
