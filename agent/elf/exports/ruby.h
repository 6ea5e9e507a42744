/* The symbols by which Ruby is recognised and read. */
#pragma once

#define RUBY_EXPORTS(X)
