/* Java Flight Recorder files, from the JDK (11 and later) and from async-profiler.
 *
 * Only sample events, their stacks and the sampling intervals are read. The JVM's arguments,
 * properties and environment hold secrets, and never reach a profile. */
#pragma once

#include "lib/formats/file_builder.h"

bool jfr_recognize(GBytes *bytes);

/* Gives each kind of event as two types, a count and a weight. A chunk that is cut off or damaged
 * is left out with a warning; it fails only if no chunk can be read. */
ProfileFile *jfr_decode(GBytes *bytes, GError **error);

/* Notes, with file_builder_label, the labels of an event that has a contextId. */
typedef void JfrContextLabels(FileBuilder *builder, StackTable *table, int64_t context_id,
                              void *data);

/* jfr_decode for Pyroscope's build of async-profiler, whose events have that field. */
ProfileFile *jfr_decode_with_contexts(GBytes *bytes, JfrContextLabels *label, void *label_data,
                                      GError **error);
