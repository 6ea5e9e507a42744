/* Writes Prometheus' text format. Modules keep their own numbers and write them when scraped. */
#pragma once

#include <glib.h>

/* Starts a family; `type` is "counter" or "gauge". */
void metrics_family(GString *out, const char *name, const char *type, const char *help);

/* One sample of the family, with one label. */
void metrics_labelled(GString *out, const char *name, const char *label, const char *label_value,
                      double value);

/* A whole family of one sample with no label. */
void metrics_counter(GString *out, const char *name, const char *help, double value);
void metrics_gauge(GString *out, const char *name, const char *help, double value);
