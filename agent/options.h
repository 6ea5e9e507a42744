/* kiln-agent's command line. */
#pragma once

#include "agent/sampler/sampler.h"

typedef struct {
    char *node;
    char *cluster;
    char *collector;
    char *token_file;
    char *ca_file;
    char *kubeconfig;
    char *listen;
    char *cgroup_root;
    char *debuginfod_urls;
    int frequency;
    int max_frequency;
    gboolean profile_node;
    gboolean frame_pointers;
    gboolean allow_freezing_kernel;
    gboolean drop_sys_admin;
    gboolean record;
    gboolean probe;
    gboolean verbose;
    gboolean version;
} AgentOptions;

/* Prints the help and exits for --help. Errors have the code KILN_ERROR_USAGE. */
AgentOptions *agent_options_parse(char *const *argv, GError **error);
void agent_options_free(AgentOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AgentOptions, agent_options_free)

/* The result borrows from `options`. */
SamplerOptions agent_options_for_sampler(const AgentOptions *options, unsigned frequency);

/* Whether the sampler can run at the rate that `flag` asks for. */
bool agent_options_check_rate(const char *flag, int rate, GError **error);
