/* What every reader does to fill a ProfileFile: it interns stacks and sample labels within
 * limits, and reports what the limits cost. */
#pragma once

#include "lib/formats/profile_file.h"

/* Distinct call-tree nodes in one file. */
#define MAX_FILE_NODES (32U << 20)

/* A further label name is left out, and a further value of one name becomes "[other]". */
#define MAX_SAMPLE_LABEL_NAMES 32
#define MAX_SAMPLE_LABEL_VALUES 1024

typedef struct FileBuilder FileBuilder;

/* Borrows the file. */
FileBuilder *file_builder_new(ProfileFile *file);
void file_builder_free(FileBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileBuilder, file_builder_free)

/* The stack of these frames, root first, under [truncated] if it is `truncated` or too deep. */
StackId file_builder_stack(FileBuilder *builder, const FrameId *frames, size_t count,
                           bool truncated);

/* Notes a label for the next file_builder_take_labels. The name may be any text. */
void file_builder_label(FileBuilder *builder, StringId name, const char *value);
LabelSetId file_builder_take_labels(FileBuilder *builder);

/* Fails once the file is past MAX_FILE_NODES; readers ask as they go. */
bool file_builder_check(const FileBuilder *builder, GError **error);

/* Fits and compacts each profile, and adds the warnings. */
void file_builder_finish(FileBuilder *builder);
