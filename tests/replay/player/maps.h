/* BPF maps in this process's memory. They serve both a walker's helpers and the agent's calls of
 * libbpf, which this file replaces. */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

/* Has a walker's `variable` stand for the map of the definition's name, which is made if need be.
 */
void maps_bind(const struct bpf_map *definition, void *variable);

int maps_find(const char *name);
void maps_free_all(void);

/* Whether a walker has looked up this entry of an array. */
bool maps_was_read(const void *map, uint32_t index);

/* The value or the inner map under `key`, or NULL. */
void *maps_value(const char *name, uint32_t key);
