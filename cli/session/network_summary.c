// The lines of a session's summary that say which hosts it reached, and which were blocked.
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"

enum { MAX_NAMED = 6 };

typedef enum { REACHED, BLOCKED } Verdict;

// A row is of one host and port, and may count both connections and denials. A quiet denial is not worth a mention.
static bool has_verdict(const json_t *row, Verdict verdict) {
    if (verdict == REACHED)
        return json_integer_at(row, "connections") != 0;
    return json_integer_at(row, "denied") != 0 && !json_is_true_at(row, "quiet");
}

// Ports 80 and 443 and a look-up are one target to the person, as they are to --allow.
static json_t *sum_by_target(const json_t *rows, Verdict verdict) {
    json_t *sums = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *host = json_string_value(json_object_get(row, "host"));
        if (!host || !has_verdict(row, verdict))
            continue;
        AUTO_FREE char *target = host_rule_for(host, (uint16_t)json_integer_at(row, "port"));
        const json_t *before = json_object_get(sums, target);
        json_int_t sent = json_integer_at(before, "sent") + json_integer_at(row, "sent");
        json_int_t received = json_integer_at(before, "received") + json_integer_at(row, "received");
        json_object_set_new(sums, target, json_pack("{s:I, s:I}", "sent", sent, "received", received));
    }
    return sums;
}

static char *describe_target(const char *target, const json_t *sum, Verdict verdict) {
    if (verdict == BLOCKED)
        return string_copy(target);
    AUTO_FREE char *sent = units_format_size(json_integer_at(sum, "sent"));
    AUTO_FREE char *received = units_format_size(json_integer_at(sum, "received"));
    return string_format("%s (%s out, %s in)", target, sent, received);
}

static void report(const Session *session, Verdict verdict) {
    AUTO_JSON *sums = sum_by_target(session->network, verdict);
    size_t count = json_object_size(sums);
    if (count == 0)
        return;
    AUTO_LIST StringList parts = {0};
    const char *target = NULL;
    json_t *sum = NULL;
    json_object_foreach(sums, target, sum) {
        if (parts.count < MAX_NAMED)
            list_adopt(&parts, describe_target(target, sum, verdict));
    }
    if (count > MAX_NAMED)
        list_adopt(&parts, string_format("and %zu more; see: sandvault audit log --session %s", count - MAX_NAMED,
                                         session->service.id));
    AUTO_FREE char *line = list_join(&parts, ", ");
    output_notice("%s %s", verdict == BLOCKED ? "blocked" : "reached", line);
}

bool session_report_network(Session *session, Error *error) {
    if (session_is_quiet(session))
        return true;
    report(session, REACHED);
    report(session, BLOCKED);
    return true;
}
