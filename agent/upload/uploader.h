/* Carries a Stream to the collector on a thread of its own, connecting again for as long as it
 * takes. Only uploader_wait_for_welcome and uploader_finish wait for the network. */
#pragma once

#include "agent/upload/stream.h"

typedef struct {
    const char *url;
    const char *node;
    const char *token;      /* may be NULL */
    const char *token_file; /* may be NULL; read for each connection, as tokens rotate */
    const char *ca_file;    /* likewise */
    bool must_connect;      /* the caller reports a failure of the first connection */
} UploaderOptions;

typedef struct Uploader Uploader;

/* Fails if the URL, the token file or the CA file is unusable. */
Uploader *uploader_new(const UploaderOptions *options, GError **error);
void uploader_free(Uploader *uploader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Uploader, uploader_free)

/* The outcome of the first connection. */
bool uploader_wait_for_welcome(Uploader *uploader, GError **error);

/* As stream_add and stream_set_status. */
void uploader_add(Uploader *uploader, int64_t second, const GPtrArray *profiles,
                  uint64_t samples_dropped);
void uploader_set_status(Uploader *uploader, const json_t *status);

/* As stream_end, for a recording. uploader_finish comes next. */
void uploader_end(Uploader *uploader);

/* Seals the open window and waits up to `timeout` ns until all is sent and acknowledged. An error
 * says how much was not, and why. */
bool uploader_finish(Uploader *uploader, int64_t timeout, GError **error);

/* {"connected", "problem", "windows_waiting", "windows_dropped", "buffered_bytes"} */
json_t *uploader_status(Uploader *uploader);
void uploader_write_metrics(Uploader *uploader, GString *out);
