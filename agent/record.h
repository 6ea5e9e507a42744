/* The agent behind `kiln record`: samples one process tree, with no cluster. It talks JSON on
 * standard input and output, the only channels that pass through sudo.
 *
 * The request has "version", "pid", "frequency", "types": [names] and "labels": {...}. It may have
 * "duration" and "warmup" in ns, "start_file", "keep": bool, "collector", "token", "token_file"
 * and "ca_file". What is kept starts after the warm-up, and after the start file's last change.
 *
 * Once sampling has begun the agent answers {"event": "started"}, and at the end {"event": "done",
 * "profiles": [base64 of lib/formats/native.h], "warnings": [text], "upload_error": text or null,
 * "status": the agent's status}. There are profiles only with "keep", and only after the warm-up.
 *
 * In place of both it may answer {"event": "error", "message", "code": a KilnErrorCode}.
 *
 * It stops when the process ends, the duration has passed, its input closes, or on SIGTERM. */
#pragma once

#include "agent/options.h"

/* False if it answered with an error. */
bool record_serve(const AgentOptions *options);
