/* A native frame as perf, bpftrace and DTrace print it. */
#pragma once

#include "lib/formats/file_builder.h"
#include "lib/formats/span.h"

typedef struct {
    Span symbol; /* may end in an offset, as in "main+0x1f", or be only an address */
    Span binary;
    uint64_t address;
    FrameKind kind;
    Span file;
    uint32_t line;
} PrintedFrame;

/* Reads perf's "55d0c4a01302 main+0x62 (/srv/ledger)", where all but the address may be missing. */
bool printed_frame_parse(Span text, PrintedFrame *frame);

FrameId printed_frame_add(const PrintedFrame *printed, FileBuilder *builder, StackTable *table);
