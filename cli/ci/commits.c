#include "cli/ci/commits.h"

#include "cli/ci/runs.h"
#include "cli/remote/answer.h"

typedef struct {
    int64_t made, first_run;
    json_t *runs;
} Commit;

static void commit_free(void *commit)
{
    json_decref(((Commit *)commit)->runs);
    g_free(commit);
}

static bool is_newer(const Commit *a, const Commit *b)
{
    int64_t left = a->made ?: a->first_run, right = b->made ?: b->first_run;
    return left != right ? left > right : a->first_run > b->first_run;
}

json_t *commits_newest_runs(const json_t *listed, bool with_failed)
{
    g_autoptr(GPtrArray) commits = g_ptr_array_new_with_free_func(commit_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index;
    json_t *run;
    json_array_foreach (listed, index, run) {
        const char *name = answer_text(run, "labels." LABEL_COMMIT);
        Commit *commit = g_hash_table_lookup(by_name, name);
        if (!commit) {
            commit = g_memdup2(&(Commit){.runs = json_array()}, sizeof(Commit));
            g_ptr_array_add(commits, commit);
            g_hash_table_insert(by_name, (char *)name, commit);
        }
        commit->made = commit->made ?: answer_time(run, "labels." LABEL_COMMIT_TIME);
        commit->first_run = answer_time(run, "from");
        if (with_failed || !g_str_equal(answer_text(run, "labels." LABEL_OUTCOME), OUTCOME_FAILED))
            json_array_append(commit->runs, run);
    }

    const Commit *newest = NULL;
    for (unsigned i = 0; i < commits->len; i++) {
        const Commit *commit = commits->pdata[i];
        if (json_array_size(commit->runs) && (!newest || is_newer(commit, newest)))
            newest = commit;
    }
    return newest ? json_incref(newest->runs) : json_array();
}
