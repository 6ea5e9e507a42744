/* Puts what `kiln-agent --probe` printed into words. No I/O. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/base/json.h"

#define NODES_STEP "kernel"

/* Adds a line about `nodes`, such as "6.1.0 on worker-1", and one for each thing that is lost. */
void probe_answer_explain(Checklist *list, const char *nodes, const json_t *answer);
