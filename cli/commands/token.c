#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/frame/report.h"
#include "cli/remote/account.h"
#include "cli/remote/remote.h"

static int run(const Args *args, GError **error)
{
    int64_t wanted = args_duration(args, "duration"), granted = wanted;
    if (wanted < MIN_TOKEN_LIFETIME) {
        fail_with(error, KILN_ERROR_USAGE, "--duration: Kubernetes grants no less than 10m");
        return STATUS_USAGE;
    }
    g_autoptr(Remote) remote = remote_new(args, NULL);
    KubeClient *kube = remote_kube(remote, error);
    g_autoptr(Account) account = kube ? account_new(args, kube, NULL, error) : NULL;
    g_autofree char *token = account ? account_request_token(account, &granted, error) : NULL;
    if (!token)
        return STATUS_FAILED;

    g_autofree char *length = duration_format(granted);
    if (granted < wanted)
        report_warning("this cluster's tokens last at most %s", length);
    puts(token);
    return STATUS_DONE;
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"duration", 0, FLAG_DURATION, "DURATION", "1h", "How long the token lasts"},
        {"service-account", 0, FLAG_TEXT, "NS/NAME", NULL,
         "The account, if not your usual one; or set KILN_SERVICE_ACCOUNT"},
        {0},
    },
};

const Command token_command = {
    .name = "token",
    .summary = "Print a token for the collector's API and web UI",
    .description =
        "The token is a service account's, with the audience \"kiln\", so the Kubernetes\n"
        "API does not accept it. Send it as X-Kiln-Token or as a bearer token.",
    .examples = "# For the namespaces that you may read, for an hour\n"
                "$ token\n"
                "# For one of your teams, for a working day\n"
                "$ token --service-account shop/kiln-team-shop --duration 8h\n",
    .groups = {&flags, &cluster_flags},
    .run = run,
};
