/* The one list of language runtimes. X(NAME) stands for agent/runtimes/name, which defines
 * NAME_RUNTIME. Its place here gives it a runtime_kind, and with that its kinds of word. */
#pragma once

#define RUNTIME_LIST(X) X(PYTHON) X(HOTSPOT) X(PHP) X(RUBY) X(NODE) X(DOTNET) X(UNSUPPORTED) X(JIT)
