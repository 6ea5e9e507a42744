/* Reads everything out of an embedded store, a file at a time. Roll-ups are left out. */
#pragma once

#include "collector/store/embedded/options.h"
#include "collector/store/loss_report.h"
#include "collector/store/store.h"

typedef struct {
    char *name;
    char *lasting_name; /* that of all its editions; no other file ever has it */
    int64_t start, end;
    bool is_thinned; /* whether its rows were moved here from the hours that it covers */
    uint64_t shape;  /* changes whenever an hour's rows are thinned in place; 1 if none is */
    uint64_t bytes;
    uint64_t rows; /* grows with what the file gains, and falls only if a namespace leaves */
    bool corrupt;
} ExportedHour;

typedef struct {
    ProfileId id; /* the types of an import share one */
    uint32_t row; /* tells those apart */
    const Series *series;
    int64_t from, active;
    int64_t thinned;      /* how many profiles it adds up, if it is a thinned row; else 0 */
    int64_t end;          /* as in StoredRow; of a thinned row, where its time ends */
    uint64_t fingerprint; /* of an import, or 0 where the store did not keep it */
    StackTable *table;
    const GArray *samples;
} ExportedProfile;

/* What these are given lasts only for the call. */
typedef struct {
    bool (*profile)(const ExportedProfile *profile, void *data, GError **error);
    void (*loss)(StoredLoss loss, void *data);
    void (*mark)(const char *run_id, int64_t last_window, void *data);
    void *data;
} ExportSink;

/* Of ExportedHour, oldest first. */
GArray *embedded_hours(Store *store, GError **error);

/* KILN_ERROR_CONFLICT if the file turns out to be corrupt. */
bool embedded_export(Store *store, const ExportedHour *hour, ExportSink sink, GError **error);
