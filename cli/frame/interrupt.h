/* For a command that has something to finish or undo when the user presses Ctrl-C. */
#pragma once

#include "lib/base/cancel.h"

/* From now on the first SIGINT, SIGTERM or SIGHUP triggers the result, and a second one ends the
 * program. SIGPIPE is ignored. The result lasts as long as the program. */
const Cancel *interrupt_catch(void);
