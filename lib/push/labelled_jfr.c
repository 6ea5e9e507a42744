#include "lib/push/labelled_jfr.h"

#include "lib/base/proto.h"
#include "lib/formats/jfr.h"
#include "lib/push/push.h"
#include "proto/pyroscope.pb-c.h"

/* Both by id, and borrowed from the message. */
typedef struct {
    GHashTable *contexts, *strings;
} Index;

static void add_labels(FileBuilder *builder, StackTable *table, int64_t context_id, void *data)
{
    const Index *index = data;
    const Pyro__Context *context = g_hash_table_lookup(index->contexts, &context_id);
    /* One past the limit, for the builder to warn of it. */
    for (size_t i = 0; context && i < MIN(context->n_labels, MAX_SAMPLE_LABEL_NAMES + 1); i++) {
        const char *name = g_hash_table_lookup(index->strings, &context->labels[i]->name);
        const char *value = g_hash_table_lookup(index->strings, &context->labels[i]->value);
        if (name && value)
            file_builder_label(
                builder, stack_table_add_bytes(table, name, strnlen(name, MAX_LABEL_NAME_BYTES)),
                value);
    }
}

ProfileFile *labelled_jfr_decode(GBytes *recording, GBytes *labels, GError **error)
{
    proto_auto Pyro__JfrLabels *message =
        proto_unpack_reserving(&pyro__jfr_labels__descriptor, g_bytes_get_data(labels, NULL),
                               g_bytes_get_size(labels), 2 * MAX_PUSH_BYTES, error);
    if (!message)
        return NULL;
    g_autoptr(GHashTable) contexts = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) strings = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < message->n_contexts; i++)
        g_hash_table_insert(contexts, &message->contexts[i]->id, message->contexts[i]->context);
    for (size_t i = 0; i < message->n_strings; i++)
        g_hash_table_insert(strings, &message->strings[i]->id, message->strings[i]->text);
    return jfr_decode_with_contexts(recording, add_labels, &(Index){contexts, strings}, error);
}
