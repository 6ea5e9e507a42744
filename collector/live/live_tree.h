/* The tree that a feed's subscribers mirror: a stack table with one frame for each function (or
 * line), holding only the stacks that were brought into it. Its ids are those on the wire. */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/site_tree.h"

#define MAX_LIVE_NODES 250000
#define OTHER_FRAME_NAME "[other]"

typedef struct {
    Granularity by;
    StackTable *table;
    GHashTable *frames; /* site_to_string, to its FrameId */
    bool overflowed;    /* whether it was full, and counted a stack as OTHER_FRAME_NAME */
} LiveTree;

LiveTree *live_tree_new(Granularity by);
void live_tree_free(LiveTree *tree);

Site live_tree_site(const LiveTree *tree, FrameId frame);

/* Brings one table's stacks into a tree. Its memory follows what it was asked, not the size of the
 * table, which all agents may share. */
typedef struct {
    StackTable *from;
    LiveTree *to;
    StackFilter *filter;
    GHashTable *stacks, *frames;
} LiveMap;

#define FILTERED_OUT UINT32_MAX

/* Holds a reference to `from`, and borrows the others. `filter` may be NULL. */
LiveMap *live_map_new(StackTable *from, LiveTree *to, const ProfileFilter *filter);
void live_map_free(LiveMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LiveMap, live_map_free)

/* The stack's node in the tree, or FILTERED_OUT. */
StackId live_map_stack(LiveMap *map, StackId stack);

/* The profile's samples, on the tree's table. */
Profile *live_map_profile(LiveMap *map, const Profile *profile);
