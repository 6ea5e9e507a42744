/* Folders are of one program if code in one calls code in the other. Those that no `main` is seen
 * to reach, as under a web server or in a thread, join the folder above that looks like a root. */
#include "lib/profile/programs.h"

#include "lib/profile/disjoint_sets.h"
#include "lib/profile/source_path.h"

/* Further down, a folder counts as part of the one above. */
#define MAX_FOLDER_DEPTH 32

typedef struct {
    const char *path; /* ends in a slash, or is "" */
    uint32_t top;     /* the folder's first part, as a folder */
    unsigned sides;
    bool has_main;
} Folder;

struct Programs {
    GHashTable *ids; /* by path */
    GArray *folders; /* 0 is none */
    GArray *parents;
};

Programs *programs_new(void)
{
    Programs *programs = g_new(Programs, 1);
    *programs = (Programs){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Folder)), 1),
                           g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1)};
    return programs;
}

void programs_free(Programs *programs)
{
    g_hash_table_unref(programs->ids);
    g_array_unref(programs->folders);
    g_array_unref(programs->parents);
    g_free(programs);
}

static Folder *folder_at(const Programs *programs, uint32_t id)
{
    return &g_array_index(programs->folders, Folder, id);
}

static uint32_t *parents_of(const Programs *programs)
{
    return (uint32_t *)programs->parents->data;
}

/* Takes `path`. */
static uint32_t add_folder(Programs *programs, char *path)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(programs->ids, path));
    if (id) {
        g_free(path);
        return id;
    }
    id = programs->folders->len;
    g_hash_table_insert(programs->ids, path, GUINT_TO_POINTER(id));
    g_array_append_vals(programs->folders, &(Folder){path}, 1);
    g_array_append_val(programs->parents, id);
    return id;
}

/* Relative paths all start from one folder, "". */
static size_t top_length(const char *path)
{
    const char *slash = *path == '/' ? strchr(path + 1, '/') : NULL;
    return slash ? (size_t)(slash + 1 - path) : *path == '/';
}

static uint32_t folder_of(Programs *programs, const char *key)
{
    size_t length = 0;
    const char *slash;
    for (unsigned depth = 0; depth < MAX_FOLDER_DEPTH && (slash = strchr(key + length, '/'));
         depth++)
        length = slash + 1 - key;
    uint32_t top = add_folder(programs, g_strndup(key, top_length(key)));
    uint32_t id = add_folder(programs, g_strndup(key, length));
    folder_at(programs, id)->top = top;
    return id;
}

typedef struct {
    bool known;
    bool is_real;    /* not "<frozen runpy>" or the like */
    uint32_t folder; /* 0 for a library, or a launcher that is installed beside others */
} File;

static File read_file(Programs *programs, const char *path, unsigned sides)
{
    if (!*path || *path == '<')
        return (File){true};
    bool is_library;
    g_autofree char *clean = source_path_clean(path);
    g_autofree char *key = source_path_key(clean, &is_library);
    if (is_library)
        return (File){true, true};
    uint32_t folder = folder_of(programs, key);
    folder_at(programs, folder)->sides |= sides;
    return (File){true, true, strchr(source_path_base(key), '.') ? folder : 0};
}

static bool is_main(const char *name)
{
    return g_str_equal(name, "main") || g_str_equal(name, "<module>") ||
           g_str_equal(name, "main.main") || g_str_has_suffix(name, "::main");
}

/* What a stack's frames with no build id have been so far. */
typedef struct {
    uint32_t folder; /* the innermost */
    uint32_t kinds;  /* a bit for each FrameKind that had a real file */
} Trail;

void programs_add(Programs *programs, const StackTable *table, const bool *used, unsigned sides)
{
    TableSize size = stack_table_size(table);
    const StackNode *nodes = stack_table_stacks(table);
    g_autofree File *files = g_new0(File, size.strings);
    g_autofree Trail *trails = g_new0(Trail, size.stacks);
    for (StackId id = 1; id < size.stacks; id++) {
        if (!used[id])
            continue;
        const Frame *frame = &stack_table_frames(table)[nodes[id].frame];
        const Function *function = &stack_table_functions(table)[frame->function];
        Trail before = trails[id] = trails[nodes[id].caller];
        if (frame->build_id)
            continue;
        File *file = &files[function->file];
        if (!file->known)
            *file = read_file(programs, stack_table_string(table, function->file), sides);
        trails[id].kinds |= (uint32_t)file->is_real << frame->kind;
        if (!file->folder)
            continue;

        trails[id].folder = file->folder;
        Folder *folder = folder_at(programs, file->folder);
        if (before.folder && folder_at(programs, before.folder)->top == folder->top) {
            set_join(parents_of(programs), before.folder, file->folder);
        } else if (!folder->has_main) {
            const char *name = stack_table_string(table, function->name);
            bool is_import = *name == '<' && before.kinds >> frame->kind & 1;
            folder->has_main = is_main(name) && !is_import;
        }
    }
}

/* The length of the nearest folder at or above `path` that has a `main`, a number in its name or
 * the name "src"; else of its first part. */
static size_t root_length(const Programs *programs, const char *path, uint32_t *with_main)
{
    g_autofree char *root = g_strdup(path);
    size_t length = strlen(root), top = top_length(root);
    for (;;) {
        root[length] = '\0';
        uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(programs->ids, root));
        *with_main = folder_at(programs, id)->has_main ? id : 0;
        if (*with_main || length <= top)
            return length;
        root[length - 1] = '\0';
        const char *name = source_path_base(root);
        if (strpbrk(name, G_CSET_DIGITS "*") || g_str_equal(name, "src"))
            return length;
        length = name - root;
    }
}

void programs_finish(Programs *programs)
{
    uint32_t count = programs->folders->len;
    g_autofree bool *reached = g_new0(bool, count);
    for (uint32_t id = 1; id < count; id++)
        reached[set_find(parents_of(programs), id)] |= folder_at(programs, id)->has_main;
    for (uint32_t id = 1; id < count; id++)
        reached[id] = reached[set_find(parents_of(programs), id)];

    for (uint32_t id = 1; id < count; id++) {
        Folder folder = *folder_at(programs, id);
        if (reached[id] || !folder.sides)
            continue;
        uint32_t with_main;
        int length = (int)root_length(programs, folder.path, &with_main);
        for (unsigned side = 1; side <= folder.sides; side <<= 1) {
            if (!(folder.sides & side))
                continue;
            /* A guess holds for one side only: the other may have been unpacked next to it. */
            uint32_t root =
                with_main
                    ? with_main
                    : add_folder(programs, g_strdup_printf("%.*s%u", length, folder.path, side));
            set_join(parents_of(programs), id, root);
        }
    }
}

uint32_t programs_find(Programs *programs, const char *key)
{
    uint32_t folder = folder_of(programs, key);
    return set_find(parents_of(programs), folder);
}
