#include "lib/profile/filter.h"

#include "lib/base/error.h"
#include "lib/base/reserve.h"
#include "lib/profile/site_tree.h"
#include "lib/profile/stack_map.h"

/* Which patterns a frame matches, or a stack's frames do. */
typedef struct {
    uint32_t show; /* one bit for each pattern */
    bool hide, show_from, hide_frames;
    bool known;
} Matches;

typedef struct {
    Matches matches;
    StackId filtered;
} StackState;

static unsigned pattern_count(char **patterns)
{
    return patterns ? g_strv_length(patterns) : 0;
}

static unsigned filter_size(const ProfileFilter *filter)
{
    return pattern_count(filter->show) + pattern_count(filter->hide) +
           pattern_count(filter->show_from) + pattern_count(filter->hide_frames);
}

bool profile_filter_is_empty(const ProfileFilter *filter)
{
    return filter_size(filter) == 0;
}

static bool frame_matches(const char *pattern, const char *name, const StackTable *table,
                          FrameId frame)
{
    if (*pattern == '^' && g_str_has_suffix(pattern + 1, "$")) {
        g_autofree char *whole = g_strndup(pattern + 1, strlen(pattern) - 2);
        return frame_is_of(whole, NULL, table, frame);
    }
    FunctionId function = stack_table_frames(table)[frame].function;
    const char *file = stack_table_string(table, stack_table_functions(table)[function].file);
    return strstr(name, pattern) || strstr(file, pattern) ||
           label_fits_frame(pattern, table, frame);
}

static uint32_t matching_patterns(char **patterns, const char *name, const StackTable *table,
                                  FrameId frame)
{
    uint32_t bits = 0;
    for (unsigned i = 0; patterns && patterns[i]; i++)
        if (frame_matches(patterns[i], name, table, frame))
            bits |= UINT32_C(1) << i;
    return bits;
}

static Matches match_frame(const ProfileFilter *filter, const StackTable *table, FrameId id)
{
    g_autofree char *name = frame_name(table, id, BY_FUNCTION);
    return (Matches){
        .show = matching_patterns(filter->show, name, table, id),
        .hide = matching_patterns(filter->hide, name, table, id),
        .show_from = matching_patterns(filter->show_from, name, table, id),
        .hide_frames = matching_patterns(filter->hide_frames, name, table, id),
        .known = true,
    };
}

static Matches matches_at_root(const ProfileFilter *filter)
{
    return (Matches){.show_from = pattern_count(filter->show_from) == 0, .known = true};
}

/* Adds a frame's matches to its callers', and says whether the frame is shown. */
static bool descend(Matches *stack, const Matches *frame)
{
    stack->show |= frame->show;
    stack->hide |= frame->hide;
    stack->show_from |= frame->show_from;
    return stack->show_from && !stack->hide && !frame->hide_frames;
}

static bool is_kept(const ProfileFilter *filter, const Matches *stack)
{
    uint32_t all_shown = (UINT64_C(1) << pattern_count(filter->show)) - 1;
    return stack->show == all_shown && stack->show_from && !stack->hide;
}

/* Sets `known` on the stacks that the samples use, as a shared table may hold many more. */
static StackState *mark_used_stacks(const Profile *profile)
{
    const StackNode *nodes = stack_table_stacks(profile->table);
    StackState *states = g_new0(StackState, stack_table_size(profile->table).stacks);
    states[STACK_ROOT].matches.known = true;
    for (unsigned i = 0; i < profile->samples->len; i++)
        for (StackId id = profile_samples(profile)[i].stack; !states[id].matches.known;
             id = nodes[id].caller)
            states[id].matches.known = true;
    return states;
}

static StackState *filter_stacks(const Profile *profile, const ProfileFilter *filter, StackMap *map,
                                 StackTable *out)
{
    TableSize size = stack_table_size(profile->table);
    const StackNode *nodes = stack_table_stacks(profile->table);
    g_autofree Matches *frames = g_new0(Matches, size.frames);
    StackState *states = mark_used_stacks(profile);
    states[STACK_ROOT].matches = matches_at_root(filter);

    for (StackId id = 1; id < size.stacks && memory_check(id, NULL); id++) {
        if (!states[id].matches.known)
            continue;
        Matches *frame = &frames[nodes[id].frame];
        if (!frame->known)
            *frame = match_frame(filter, profile->table, nodes[id].frame);

        StackState state = states[nodes[id].caller];
        if (descend(&state.matches, frame))
            state.filtered =
                stack_table_push(out, state.filtered, stack_map_frame(map, nodes[id].frame));
        states[id] = state;
    }
    return states;
}

Profile *profile_filter(const Profile *profile, const ProfileFilter *filter, GError **error)
{
    if (filter_size(filter) > MAX_FILTER_PATTERNS) {
        fail_with(error, KILN_ERROR_LIMIT, "%u filters are over the limit of %d",
                  filter_size(filter), MAX_FILTER_PATTERNS);
        return NULL;
    }

    if (!memory_reserve(stack_table_size(profile->table).stacks * sizeof(StackState) +
                            profile->samples->len * sizeof(Sample),
                        error))
        return NULL;

    g_autoptr(Profile) result = profile_new_like(profile, NULL);
    g_autoptr(StackMap) map = stack_map_new(profile->table, result->table);
    g_autofree StackState *states = filter_stacks(profile, filter, map, result->table);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        StackState state = states[sample.stack];
        if (is_kept(filter, &state.matches))
            profile_add(result, state.filtered, stack_map_labels(map, sample.labels), sample.value);
    }
    return memory_reserve(0, error) ? g_steal_pointer(&result) : NULL;
}

struct StackFilter {
    const ProfileFilter *patterns;
    StackTable *table;
    GArray *frames; /* of Matches, by the table's FrameId */
    GArray *path;
};

StackFilter *stack_filter_new(const ProfileFilter *filter)
{
    StackFilter made = {filter, NULL, g_array_new(FALSE, TRUE, sizeof(Matches)),
                        g_array_new(FALSE, FALSE, sizeof(FrameId))};
    return g_memdup2(&made, sizeof made);
}

void stack_filter_free(StackFilter *filter)
{
    g_clear_pointer(&filter->table, stack_table_unref);
    g_array_unref(filter->frames);
    g_array_unref(filter->path);
    g_free(filter);
}

static Matches *frame_matches_for(StackFilter *filter, const StackTable *table)
{
    if (filter->table != table) {
        g_clear_pointer(&filter->table, stack_table_unref);
        filter->table = stack_table_ref((StackTable *)table);
        g_array_set_size(filter->frames, 0);
    }
    return (Matches *)g_array_set_size(filter->frames, stack_table_size(table).frames)->data;
}

const GArray *stack_filter_apply(StackFilter *filter, const StackTable *table, StackId stack)
{
    const StackNode *nodes = stack_table_stacks(table);
    unsigned depth = 0;
    for (StackId id = stack; id != STACK_ROOT; id = nodes[id].caller)
        depth++;
    FrameId *path = (FrameId *)g_array_set_size(filter->path, depth)->data;
    for (StackId id = stack, level = depth; id != STACK_ROOT; id = nodes[id].caller)
        path[--level] = nodes[id].frame;
    if (profile_filter_is_empty(filter->patterns))
        return filter->path;

    Matches *frames = frame_matches_for(filter, table);
    Matches matches = matches_at_root(filter->patterns);
    unsigned shown = 0;
    for (unsigned level = 0; level < depth; level++) {
        Matches *frame = &frames[path[level]];
        if (!frame->known)
            *frame = match_frame(filter->patterns, table, path[level]);
        if (descend(&matches, frame))
            path[shown++] = path[level];
    }
    return is_kept(filter->patterns, &matches) ? g_array_set_size(filter->path, shown) : NULL;
}

bool profile_select(Profile *profile, const Selector *selector, GError **error)
{
    enum {
        UNKNOWN,
        KEEP,
        DROP
    };
    g_autofree uint8_t *verdicts = g_malloc0(stack_table_size(profile->table).label_sets);
    Sample *samples = profile_samples(profile);
    unsigned kept = 0;
    for (unsigned i = 0; i < profile->samples->len; i++) {
        LabelSetId set = samples[i].labels;
        if (verdicts[set] == UNKNOWN)
            verdicts[set] = selector_matches_sample(selector, profile->labels, profile->table, set)
                                ? KEEP
                                : DROP;
        if (verdicts[set] == KEEP)
            samples[kept++] = samples[i];
    }
    g_array_set_size(profile->samples, kept);
    return selector_check(selector, error);
}
