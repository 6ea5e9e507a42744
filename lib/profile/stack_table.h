/* Interns strings, functions, frames, call stacks and sample labels in append-only arrays. Ids are
 * dense and never change, so a table is shared by sending the entries past the last one that the
 * peer has (see table_tail.h). Id 0 of every array is its empty value.
 *
 * Any number of threads may read a table that nobody is adding to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct StackTable StackTable;
typedef uint32_t StringId, FunctionId, FrameId, StackId, LabelSetId;

#define STACK_ROOT ((StackId)0)
#define NO_LABELS ((LabelSetId)0)

/* The name of the root frame of a stack that could not be unwound to its end. */
#define TRUNCATED_FRAME_NAME "[truncated]"

/* Stored and sent as numbers: add to the end. */
typedef enum {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_INLINED,
    FRAME_PYTHON,
    FRAME_JVM,
    FRAME_JIT,
    FRAME_JAVASCRIPT,
    FRAME_RUBY,
    FRAME_PHP,
    FRAME_DOTNET,
    FRAME_KIND_COUNT,
} FrameKind;

/* Stands for code that a runtime generated, and that the agent has no name for. */
#define GENERATED_CODE_NAME "[anon]"

typedef struct {
    StringId name;
    StringId system_name; /* the mangled name, where it differs */
    StringId file;
    uint32_t start_line;
} Function;

/* A frame with no name has function 0, and keeps its binary, build id and offset. A named frame
 * leaves the offset 0, so that all samples on one line share it. */
typedef struct {
    FunctionId function;
    uint32_t line;
    uint32_t kind; /* a FrameKind */
    StringId binary;
    StringId build_id;
    uint32_t unused; /* 0; entries are compared as bytes, so they have no padding */
    uint64_t offset;
} Frame;

typedef struct {
    StackId caller;
    FrameId frame;
} StackNode;

/* A label set is a chain of these, as a stack is a chain of nodes. */
typedef struct {
    LabelSetId rest;
    StringId name;
    StringId value;
} LabelNode;

/* How many entries each array holds, counting entry 0. */
typedef struct {
    uint32_t strings, functions, frames, stacks, label_sets;
} TableSize;

#define EMPTY_TABLE_SIZE ((TableSize){1, 1, 1, 1, 1})

StackTable *stack_table_new(void);
StackTable *stack_table_ref(StackTable *table);
void stack_table_unref(StackTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTable, stack_table_unref)

TableSize stack_table_size(const StackTable *table);

/* The memory that the table holds, for callers that bound it. */
size_t stack_table_bytes(const StackTable *table);

/* About what a copy of it would fill, with the map that makes the copy. */
size_t stack_table_copy_bytes(const StackTable *table);

/* Strings are kept as UTF-8: other bytes, and NUL, become U+FFFD. NULL is the empty string. */
StringId stack_table_add_string(StackTable *table, const char *text);
StringId stack_table_add_bytes(StackTable *table, const char *text, size_t length);
FunctionId stack_table_add_function(StackTable *table, Function function);
FrameId stack_table_add_frame(StackTable *table, Frame frame);

/* A frame that has only a name. */
FrameId stack_table_add_named_frame(StackTable *table, const char *name, FrameKind kind);

/* The stack `caller` with `frame` called from its leaf. A caller's id is always below its
 * callees', which lets one backward pass add up totals. */
StackId stack_table_push(StackTable *table, StackId caller, FrameId frame);

/* The set `rest` with one more label. Add labels in a fixed order, so equal sets get one id. */
LabelSetId stack_table_add_label(StackTable *table, LabelSetId rest, StringId name, StringId value);

/* A string lasts as long as the table. */
const char *stack_table_string(const StackTable *table, StringId id);

/* The arrays, indexed by id. Adding to the table may move them. */
const Function *stack_table_functions(const StackTable *table);
const Frame *stack_table_frames(const StackTable *table);
const StackNode *stack_table_stacks(const StackTable *table);
const LabelNode *stack_table_label_sets(const StackTable *table);

/* The value of one sample label, or "". */
const char *stack_table_label(const StackTable *table, LabelSetId set, const char *name);

/* "native", "kernel", ... */
const char *frame_kind_name(FrameKind kind);
