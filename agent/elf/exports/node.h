/* The symbols by which Node.js is recognised and read. */
#pragma once

#define NODE_EXPORTS(X) X(node_module_register)
