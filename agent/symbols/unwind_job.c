/* Has a child build a binary's unwind table, and checks it before the sampler sees it. */
#include "agent/symbols/unwind_job.h"

#include "agent/symbols/job.h"

typedef struct {
    Job job;
    FileSet files;
    const struct unwind_rule *rules;
    const struct unwind_row *rows;
    size_t rule_count, row_count;
} UnwindJob;

static bool take_table(UnwindJob *unwind, Span bytes)
{
    Cursor cursor = {.rest = bytes};
    size_t rule_count = cursor_uint(&cursor, sizeof rule_count);
    if (rule_count > UNWIND_MAX_RULES)
        return false;
    const struct unwind_rule *rules =
        (const void *)cursor_take(&cursor, rule_count * sizeof *rules).data;
    const struct unwind_row *rows = (const void *)cursor.rest.data;
    size_t row_count = cursor.rest.size / sizeof *rows;
    if (cursor.failed)
        return false;
    for (size_t i = 0; i < row_count; i++)
        if (rows[i].rule >= rule_count || (i && rows[i].address <= rows[i - 1].address))
            return false;

    unwind->rules = rules;
    unwind->rule_count = rule_count;
    unwind->rows = rows;
    unwind->row_count = row_count;
    return true;
}

static void run(Job *job, Parser *parser)
{
    UnwindJob *unwind = (UnwindJob *)job;
    if (unwind->files.fds[FILE_BINARY] < 0)
        return;
    ParseRequest request = {PARSE_UNWIND};
    job->reply = parser_call(parser, &request, unwind->files);
    if (binary_changed(job->binary))
        job->reply.problem = PROBLEM_CHANGED;
    if (!job->reply.problem && !take_table(unwind, job->reply.bytes))
        job->reply.problem = PROBLEM_PARSER_CRASHED;
}

static void finish(Job *job)
{
    const UnwindJob *unwind = (UnwindJob *)job;
    const SymbolizerOptions *options = &job->binary->symbolizer->options;
    if (options->on_unwind_table)
        options->on_unwind_table(job->binary, unwind->rows, unwind->row_count, unwind->rules,
                                 unwind->rule_count, options->data);
}

void unwind_job_start(Binary *binary)
{
    UnwindJob *unwind = g_new(UnwindJob, 1);
    *unwind = (UnwindJob){
        .job = {.lane_job.rank = binary->status.size, .run = run, .finish = finish},
        .files = binary->segment_count ? binary_files(binary) : FILE_SET_OF(-1),
    };
    job_submit(&unwind->job, binary, LANE_TABLES);
}
