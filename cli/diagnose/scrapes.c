#include "cli/diagnose/scrapes.h"

#include "cli/frame/output.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "lib/kube/target.h"
#include "lib/profile/types.h"

#define MAX_ERRORS_SHOWN 10

bool scrapes_are_the_source(const json_t *pod, const char *type)
{
    g_autoptr(PodTarget) target = pod_target_from_pod(pod, TARGET_DEFAULT_FREQUENCY);
    if (!target || !target->scrape_count)
        return false;
    const KnownType *known = known_type(type ? type : PROFILE_TYPE_CPU.name);
    if (!known || !known->thread_states)
        return true;
    return known->scraped_from &&
           !g_strv_contains((const char *const *)target->sampling.types, known->type.name);
}

static bool check_endpoint(Checklist *list, const json_t *endpoint, int64_t now, Verdict verdict)
{
    const char *url = answer_text(endpoint, "url");
    if (!json_string_at(endpoint, "last_scrape"))
        return checklist_add(list, VERDICT_WARN, "scrape", "%s has not had its turn yet", url);
    g_autofree char *age = output_age(now - answer_time(endpoint, "last_scrape"));
    if (!json_string_at(endpoint, "error")) {
        g_autofree char *profiles = answer_join(json_at(endpoint, "profiles"), ", ");
        return checklist_add(list, VERDICT_OK, "scrape", "%s gave %s, %s ago", url, profiles, age);
    }
    bool go_on = checklist_add(list, verdict, "scrape", "%s failed %s ago: %s", url, age,
                               answer_text(endpoint, "error"));
    if (json_string_at(endpoint, "hint"))
        checklist_fix(list, "%s", answer_text(endpoint, "hint"));
    return go_on;
}

bool scrapes_check(Checklist *list, const json_t *status, const json_t *pod, const char *type)
{
    g_autoptr(PodTarget) target = pod_target_from_pod(pod, TARGET_DEFAULT_FREQUENCY);
    if (!target || !target->scrape_count)
        return true;
    Verdict verdict = scrapes_are_the_source(pod, type) ? VERDICT_FAIL : VERDICT_WARN;
    if (!json_is_object(json_at(status, "scrapes"))) {
        checklist_add(list, verdict, "scrape", "the collector does not scrape");
        return checklist_fix(list, "set collector.scrape=true in the chart");
    }
    if (json_string_at(status, "scrapes.problem"))
        return checklist_add(list, verdict, "scrape", "%s", answer_text(status, "scrapes.problem"));

    bool go_on = true, found = false;
    size_t index;
    const json_t *endpoint;
    json_array_foreach (json_at(status, "scrapes.endpoints"), index, endpoint) {
        if (!g_str_equal(answer_text(endpoint, "uid"), answer_text(pod, "metadata.uid")))
            continue;
        found = true;
        go_on &= check_endpoint(list, endpoint, answer_time(status, "now"), verdict);
    }
    return found
               ? go_on
               : checklist_add(list, verdict, "scrape",
                               "the collector has not seen the pod running with an IP of its own");
}

void scrapes_print(const json_t *status)
{
    const json_t *endpoints = json_at(status, "scrapes.endpoints"), *endpoint;
    if (json_string_at(status, "scrapes.problem"))
        output_line("Scrapes:    paused: %s", answer_text(status, "scrapes.problem"));
    else if (json_array_size(endpoints))
        output_line("Scrapes:    %zu endpoints", json_array_size(endpoints));

    size_t index, failing = 0;
    json_array_foreach (endpoints, index, endpoint)
        if (json_string_at(endpoint, "error") && failing++ < MAX_ERRORS_SHOWN)
            output_line("            pod %s/%s: %s", answer_text(endpoint, "namespace"),
                        answer_text(endpoint, "pod"), answer_text(endpoint, "error"));
    if (failing)
        output_line("            %zu failing; \"%s why pod/NAME\" gives the fix", failing,
                    program_name());
}
