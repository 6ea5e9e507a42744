/* What every reader does to fill a ProfileFile: it interns stacks and sample labels within
 * limits, and reports what the limits cost. */
#pragma once

#include "lib/formats/profile_file.h"

/* Distinct call-tree nodes in one file. */
#define MAX_FILE_NODES (32U << 20)

/* On one sample. Further ones are left out. */
#define MAX_SAMPLE_LABEL_NAMES 256

#define ANONYMOUS_NAME "(anonymous)"

typedef struct FileBuilder FileBuilder;

/* Borrows the file. */
FileBuilder *file_builder_new(ProfileFile *file);
void file_builder_free(FileBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileBuilder, file_builder_free)

/* The stack of these frames, root first, under [truncated] if it is `truncated` or too deep. */
StackId file_builder_stack(FileBuilder *builder, const FrameId *frames, size_t count,
                           bool truncated);

/* The same for an array of FrameId that starts with the leaf. It is left reversed. */
StackId file_builder_stack_from_leaf(FileBuilder *builder, GArray *frames, bool truncated);

/* Adds the function, with its name demangled. One with a file and no name is ANONYMOUS_NAME, and
 * one with neither is 0. */
FunctionId file_builder_function(FileBuilder *builder, Function function);

/* These note a label for the next file_builder_take_labels. The name may be any text. */
void file_builder_label(FileBuilder *builder, StringId name, const char *value);
void file_builder_number_label(FileBuilder *builder, StringId name, int64_t value, StringId unit);
LabelSetId file_builder_take_labels(FileBuilder *builder);

/* Fails past MAX_STACK_DEPTH, for a format that gives a tree and not stacks. */
bool file_builder_check_depth(size_t depth, GError **error);

/* Fails once the file is past MAX_FILE_NODES, or memory is refused; readers ask as they go. */
bool file_builder_check(const FileBuilder *builder, GError **error);

/* Fits and compacts each profile, and adds the warnings. */
void file_builder_finish(FileBuilder *builder);
