/* The symbols by which PHP is recognised and read. */
#pragma once

#define PHP_EXPORTS(X)
