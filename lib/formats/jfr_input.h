/* JFR's integers and strings. Reading past the end sets `failed` and gives zeros from then on, so
 * callers check once, after a whole record. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} JfrInput;

void jfr_input_fail(JfrInput *input);

/* Returns the start of the skipped bytes, or NULL. */
const uint8_t *jfr_input_skip(JfrInput *input, uint64_t count);

/* A big-endian integer of `size` bytes. */
uint64_t jfr_input_fixed(JfrInput *input, unsigned size);

uint64_t jfr_input_varint(JfrInput *input);

/* The length of a list whose entries take at least a byte each. */
uint32_t jfr_input_count(JfrInput *input);

/* Reads a string into `text`, or skips it for NULL. If it is only a key in the pool of strings, it
 * sets `key` and returns false. */
bool jfr_input_string(JfrInput *input, GString *text, uint64_t *key);
