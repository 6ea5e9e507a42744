/* Compact JSON, written to a sink. */
#pragma once

#include <jansson.h>

#include "lib/base/sink.h"

void json_write(Sink *sink, const json_t *value);

/* The same, and takes the value. */
void json_write_new(Sink *sink, json_t *value);

/* An object without its closing brace, for the caller to write more members after a comma. */
void json_write_open(Sink *sink, const json_t *object);

void json_write_integer(Sink *sink, json_int_t value);
