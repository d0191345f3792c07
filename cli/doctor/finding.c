#include "cli/doctor/finding.h"

#include <stdlib.h>

#include "cli/doctor/safe_text.h"
#include "cli/ui/output.h"

void findings_add(Findings *findings, Finding finding) {
    findings->items = memory_resize(findings->items, findings->count + 1, sizeof finding);
    findings->items[findings->count++] = finding;
}

bool findings_have_failure(const Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].verdict == FINDING_FAILED)
            return true;
    return false;
}

static json_t *describe(const Finding *finding, bool for_report) {
    AUTO_LIST StringList parts = {0};
    bool holds = finding->verdict == FINDING_OK;
    if (finding->remark && holds)
        list_add(&parts, finding->remark);
    if (finding->seen)
        list_adopt(&parts, for_report ? safe_text(finding->seen) : string_copy(finding->seen));
    if (finding->remark && !holds)
        list_add(&parts, finding->remark);
    AUTO_FREE char *joined = list_join(&parts, "; ");
    AUTO_FREE char *detail = string_format("%s%s", finding->verdict == FINDING_SKIPPED ? "not tried: " : "", joined);
    return json_from_text(detail);
}

json_t *findings_to_json(const Findings *findings, bool for_report) {
    json_t *rows = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const Finding *finding = &findings->items[i];
        json_array_append_new(
            rows, json_pack("{ss sb so sb}", "check", finding->check, "ok", finding->verdict != FINDING_FAILED,
                            "detail", describe(finding, for_report), "skipped", finding->verdict == FINDING_SKIPPED));
    }
    return rows;
}

void findings_print(const json_t *rows) {
    AUTO_JSON *shown = json_deep_copy(rows);
    // "yes" would be untrue of what was not tried.
    for (size_t i = 0; i < json_array_size(shown); i++)
        if (json_is_true_at(json_array_get(shown, i), "skipped"))
            json_object_del(json_array_get(shown, i), "ok");
    output_table(shown, (const char *[]){"check", "ok", "detail", NULL}, "");
}

void findings_free(Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].seen);
    free(findings->items);
    *findings = (Findings){0};
}
