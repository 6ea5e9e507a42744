/* Merges stacks from any number of stack tables into one tree of what a view shows: functions, or
 * their lines. Like a stack table it only grows, so its ids suit a live subscription. */
#pragma once

#include "lib/profile/namesakes.h"

typedef enum {
    BY_FUNCTION,
    BY_LINE
} Granularity;

/* A function, or one line of one. A frame with no name shows as "[libfoo.so]", or by line as
 * "libfoo.so+0x1a2b". */
typedef struct {
    const char *name;
    const char *file; /* or "" */
    uint32_t line;    /* 0 by function */
    FrameKind kind;
    const char *label; /* where another function has its name, else NULL; see namesakes.h */
} Site;

/* Node 0 is the root, with site 0, "total". A parent's id is below its children's. */
typedef struct {
    uint32_t parent;
    uint32_t site;
} SiteNode;

typedef struct SiteTree SiteTree;

/* Takes `namesakes`, which must know the stacks that will be brought in. */
SiteTree *site_tree_new(Granularity by, Namesakes *namesakes);
void site_tree_free(SiteTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteTree, site_tree_free)

/* Takes others, for stacks still to come. They must give the earlier frames the same labels. */
void site_tree_set_namesakes(SiteTree *tree, Namesakes *namesakes);

/* The arrays, indexed by id. Adding to the tree may move them. */
const Site *site_tree_sites(const SiteTree *tree, uint32_t *count);
const SiteNode *site_tree_nodes(const SiteTree *tree, uint32_t *count);

/* Hands over the nodes, to g_free. Only the sites may be used afterwards. */
SiteNode *site_tree_steal_nodes(SiteTree *tree, uint32_t *count);

uint32_t site_tree_push(SiteTree *tree, uint32_t parent, uint32_t site);

/* Brings one table's stacks into a tree, each once, on first use. The table may grow in between.
 * The map holds a reference to the table, and must not be used after the tree is freed. */
typedef struct SiteMap SiteMap;

SiteMap *site_map_new(StackTable *from, SiteTree *to);
void site_map_free(SiteMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteMap, site_map_free)

/* A frame's site, and a stack's node. */
uint32_t site_map_frame(SiteMap *map, FrameId frame);
uint32_t site_map_stack(SiteMap *map, StackId stack);

/* Sets `chosen`, by site, for the frames brought in so far whose function has this name or label.
 */
void site_map_choose(SiteMap *map, const char *function, bool *chosen);

/* The name that a frame has in views. Free it. */
char *frame_name(const StackTable *table, FrameId frame, Granularity by);

/* Whether `function` is the name of the frame's function, or its label. With NULL for `namesakes`,
 * a label is judged by that frame alone. */
bool frame_is_of(const char *function, Namesakes *namesakes, const StackTable *table,
                 FrameId frame);

/* Its function's label, or else name. */
const char *site_function(const Site *site);

/* That, or by line "name file:line". Free it. */
char *site_to_string(const Site *site);

/* By name, then label, file and line. */
int site_compare(const Site *a, const Site *b);
