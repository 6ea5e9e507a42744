/* Walks the top-level fields of a protobuf message in place, and unpacks one at a time. Unpacking
 * a whole pprof file would take ten times its size in memory. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

typedef struct {
    const uint8_t *at, *end;
    bool damaged;

    /* The field that proto_fields_next found. */
    uint32_t number;
    uint64_t value;      /* a varint, or the length of `data` */
    const uint8_t *data; /* NULL unless the field is bytes or a message */
} ProtoFields;

ProtoFields proto_fields_start(GBytes *message);

/* False at the end, or with `damaged` set where the bytes are not protobuf or are cut off. */
bool proto_fields_next(ProtoFields *fields);

/* Memory for one unpacked field at a time. */
typedef struct ProtoArena ProtoArena;

ProtoArena *proto_arena_new(void);
void proto_arena_free(ProtoArena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProtoArena, proto_arena_free)

#define MAX_UNPACKED_FIELD_BYTES (4U << 20)

/* The current field as a message, which lasts until the arena's next use. NULL if it is not one,
 * or is over the limit above. */
void *proto_fields_unpack(const ProtoFields *fields, const ProtobufCMessageDescriptor *type,
                          ProtoArena *arena);
