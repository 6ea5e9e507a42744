/* A feed's stacks, twice. Its samples are on a stack table that holds only the stacks that were
 * brought into it, with no more of a frame than it takes to tell which function (or line) it is.
 * Subscribers mirror the tree of sites that is published from that, whose ids are on the wire. */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/site_tree.h"

#define MAX_LIVE_NODES 250000
#define OTHER_FRAME_NAME "[other]"

typedef struct {
    uint32_t sites, nodes;
} PublishedSize;

typedef struct {
    Granularity by;
    StackTable *table;
    bool overflowed; /* whether it was full, and counted a stack as OTHER_FRAME_NAME */

    SiteTree *published;
    SiteMap *nodes;             /* from the table's stacks to the published nodes */
    Namesakes *namesakes;       /* those of `published`, which owns them */
    TableSize covered;          /* how much of the table is published */
    PublishedSize size, before; /* now, and before the last live_tree_publish */
} LiveTree;

LiveTree *live_tree_new(Granularity by);
void live_tree_free(LiveTree *tree);

/* Publishes the table's new stacks. Returns true if that took new ids for the earlier ones, since a
 * function turned out to have a namesake. */
bool live_tree_publish(LiveTree *tree);

size_t live_tree_bytes(const LiveTree *tree);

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
