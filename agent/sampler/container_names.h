/* Names the cgroups just below a target by their ids, for kernels on which BPF cannot read a name.
 * A name is looked up when its first sample comes, and so outlasts its cgroup. */
#pragma once

#include "agent/sampler/sample.h"
#include "bpf/records.h"

typedef struct ContainerNames ContainerNames;

ContainerNames *container_names_new(void);
void container_names_free(ContainerNames *names);

void container_names_add_target(ContainerNames *names, TargetId target, const char *directory);
void container_names_forget_target(ContainerNames *names, TargetId target);

/* The sample, with a name as its `container`. It may be a copy, which lasts until the next call. */
const struct sample_record *container_names_fill(ContainerNames *names,
                                                 const struct sample_record *sample);
