/* The layouts of CRuby's structures, which its headers do not publish. */
#pragma once

#include "bpf/ruby.h"

#define SUPPORTED_RUBIES "3.1 to 4.0"

/* NULL for a version that has none. */
const struct ruby_layout *ruby_layout(unsigned major, unsigned minor);
