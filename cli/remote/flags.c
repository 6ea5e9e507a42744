#include "cli/remote/flags.h"

const FlagGroup namespace_flags = {
    "Selecting",
    (const Flag[]){
        {"namespace", 'n', FLAG_TEXT, "NAME", NULL, "Look in this namespace"},
        {"all-namespaces", 'A', FLAG_SWITCH, NULL, NULL, "Look in every namespace"},
        {0},
    },
};

const FlagGroup cluster_flags = {
    "Connecting",
    (const Flag[]){
        {"kubeconfig", 0, FLAG_PATH, "FILE", NULL, "The kubeconfig file to use"},
        {"context", 0, FLAG_TEXT, "NAME", NULL, "The kubeconfig context to use"},
        {"kiln-namespace", 0, FLAG_TEXT, "NAME", "kiln", "Where Kiln is installed"},
        {"port-forward", 0, FLAG_SWITCH, NULL, NULL, "Do not try the API server's proxy first"},
        {0},
    },
};

const FlagGroup collector_flags = {
    "Connecting",
    (const Flag[]){
        {"collector", 0, FLAG_TEXT, "URL", NULL,
         "Use this collector, and no cluster; or set KILN_COLLECTOR"},
        {"token", 0, FLAG_TEXT, "TOKEN", NULL, "The token for the collector; or set KILN_TOKEN"},
        {"token-file", 0, FLAG_PATH, "FILE", NULL, "Read that token from a file"},
        {"service-account", 0, FLAG_TEXT, "NS/NAME", NULL,
         "Get the token for this account; or set KILN_SERVICE_ACCOUNT"},
        {"ca-file", 0, FLAG_PATH, "FILE", NULL, "Trust this authority for an https collector"},
        {0},
    },
};
