/* Turns a symbol into the name that is shown. */
#pragma once

/* C++ and Rust names are demangled, without parameters or hashes. The symbol's version and the
 * compiler's marks on copies of a function (.cold, .part.0, .isra.1) are dropped, so that one
 * function has one name in every build. On macOS nothing is demangled. To be freed with g_free. */
char *demangle_symbol(const char *symbol);
