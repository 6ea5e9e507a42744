#include "agent/sampler/container_names.h"

#include <dirent.h>
#include <string.h>

#define MAX_NAMES 1024 /* for one target, before those of cgroups that have gone are dropped */

typedef struct {
    char *directory;
    GHashTable *by_id;
} Parent;

struct ContainerNames {
    GHashTable *parents; /* by target */
    struct sample_record sample;
    __u64 words[MAX_FRAME_WORDS];
};

static void parent_free(void *data)
{
    Parent *parent = data;
    g_hash_table_unref(parent->by_id);
    g_free(parent->directory);
    g_free(parent);
}

ContainerNames *container_names_new(void)
{
    ContainerNames *names = g_new0(ContainerNames, 1);
    names->parents = g_hash_table_new_full(NULL, NULL, NULL, parent_free);
    return names;
}

void container_names_free(ContainerNames *names)
{
    g_hash_table_unref(names->parents);
    g_free(names);
}

void container_names_add_target(ContainerNames *names, TargetId target, const char *directory)
{
    Parent *parent = g_new(Parent, 1);
    *parent = (Parent){g_strdup(directory), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_hash_table_insert(names->parents, GUINT_TO_POINTER(target), parent);
}

void container_names_forget_target(ContainerNames *names, TargetId target)
{
    g_hash_table_remove(names->parents, GUINT_TO_POINTER(target));
}

/* A cgroup's id is its directory's inode. */
static char *search(const char *directory, uint64_t id)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return g_strdup("");
    const struct dirent *entry;
    while ((entry = readdir(entries)) && entry->d_ino != id)
        continue;
    char *name = g_strdup(entry ? entry->d_name : "");
    closedir(entries);
    return name;
}

static const char *find(Parent *parent, uint64_t id)
{
    char *name = g_hash_table_lookup(parent->by_id, GSIZE_TO_POINTER(id));
    if (name)
        return name;
    if (g_hash_table_size(parent->by_id) >= MAX_NAMES)
        g_hash_table_remove_all(parent->by_id);
    name = search(parent->directory, id);
    g_hash_table_insert(parent->by_id, GSIZE_TO_POINTER(id), name);
    return name;
}

const struct sample_record *container_names_fill(ContainerNames *names,
                                                 const struct sample_record *sample)
{
    if (sample->container[0] != CONTAINER_BY_ID)
        return sample;
    uint64_t id;
    memcpy(&id, sample->container + sizeof id, sizeof id);
    Parent *parent = g_hash_table_lookup(names->parents, GUINT_TO_POINTER(sample->header.target));
    names->sample = *sample;
    memcpy(names->words, sample + 1, sample->word_count * sizeof(__u64));
    g_strlcpy(names->sample.container, parent ? find(parent, id) : "", CGROUP_NAME_BYTES);
    return &names->sample;
}
