/* The agent behind `kiln record`: samples one process tree, with no cluster. It talks JSON on
 * standard input and output, the only channels that pass through sudo.
 *
 *     in:   {"version", "pid", "frequency", "types": [names], "labels": {...}, "duration": ns,
 *            "keep": bool, "collector", "token", "token_file", "ca_file"}; the last six are
 * optional out:  {"event": "started"}, once sampling has begun out:  {"event": "done", "profiles":
 * [base64 of lib/formats/native.h], "warnings": [text], "upload_error": text or null, "status": the
 * agent's status}; "profiles" only with "keep" or:   {"event": "error", "message", "code": a
 * KilnErrorCode}, in place of both
 *
 * It stops when the process ends, the duration has passed, its input closes, or on SIGTERM. */
#pragma once

#include "agent/options.h"

/* False if it answered with an error. */
bool record_serve(const AgentOptions *options);
