/* PHP's engine, in the CLI, php-fpm or a server's module. */
#pragma once

#include "agent/runtimes/common/runtime.h"

extern const Runtime PHP_RUNTIME;
