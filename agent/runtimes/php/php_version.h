/* Tells which version of PHP a process runs, without waiting for it to start up. */
#pragma once

#include "agent/runtimes/common/runtime.h"

#define PHP_BEFORE_7_4 1

/* As 804 for 8.4, or 0 if it cannot be told. */
unsigned php_version(const RuntimeProcess *process);

/* The same, from the first bytes of the function php_version_id. */
unsigned php_version_in_code(const uint8_t *code, size_t size, bool is_arm64);
