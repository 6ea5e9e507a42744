/* The agent's end of one parser child, which is started when needed and again after it fails.
 * Calls block, so each lane has its own. */
#pragma once

#include "agent/elf/cursor.h"
#include "agent/elf/problem.h"
#include "agent/symbols/protocol.h"
#include "lib/base/cancel.h"

typedef struct Parser Parser;

typedef struct {
    SymbolProblem problem;
    Span bytes; /* aligned for any type */
    int64_t cpu_ns;
} ParseReply;

void parse_reply_clear(ParseReply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParseReply, parse_reply_clear)

/* A reply with a copy of `bytes`, for work that needs no child. */
ParseReply parse_reply_copy(Span bytes);

/* `cancel` is borrowed, and interrupts a call. */
Parser *parser_new(unsigned time_limit_ms, const Cancel *cancel);
void parser_free(Parser *parser);

/* `files` are handles, which are opened for the child. A child that had served other requests may
 * have died of those, so then a new one is tried too: a crash in the reply is this request's own
 * doing. */
ParseReply parser_call(Parser *parser, ParseRequest *request, FileSet files);

bool parser_running(const Parser *parser);

/* Ends the child, which frees all that it holds. */
void parser_stop(Parser *parser);
