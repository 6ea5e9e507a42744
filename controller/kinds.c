#include "controller/kinds.h"

#include "controller/capture.h"
#include "controller/policy.h"
#include "lib/kube/client.h"

const KindInfo *kind_info(Kind kind)
{
    static const KindInfo kinds[KIND_COUNT] = {
        [KIND_POD] = {"v1", "pods", false, pod_info_from_json, pod_info_free},
        [KIND_SERVICE] = {"v1", "services", false, service_info_from_json, service_info_free},
        [KIND_REPLICA_SET] = {"apps/v1", "replicasets", true, owner_info_from_json,
                              owner_info_free},
        [KIND_JOB] = {"batch/v1", "jobs", true, owner_info_from_json, owner_info_free},
        [KIND_NODE] = {"v1", "nodes", true, node_zone_from_json, g_free},
        [KIND_NAMESPACE] = {"v1", "namespaces", true, namespace_labels_from_json, g_free},
        [KIND_POLICY] = {KILN_API_VERSION, "profilingpolicies", false, policy_from_json,
                         policy_free},
        [KIND_CAPTURE] = {KILN_API_VERSION, "profilecaptures", false, capture_from_json,
                          capture_free},
    };
    return &kinds[kind];
}
