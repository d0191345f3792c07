// The lines of a session's summary that say where it went.
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"

enum { MOST_NAMED = 6 };

static json_int_t number(const json_t *row, const char *key) {
    return json_integer_value(json_object_get(row, key));
}

// Ports 80 and 443 and a look-up are one target to the person, as they are to --allow.
static json_t *sum_by_target(const json_t *rows, bool blocked) {
    static const char *const keys[] = {"sent", "received"};
    json_t *sums = json_object(), *row = NULL;
    size_t index = 0;
    json_array_foreach(rows, index, row) {
        const char *host = json_string_value(json_object_get(row, "host"));
        if (!host || number(row, blocked ? "denied" : "connections") == 0 ||
            (blocked && json_is_true(json_object_get(row, "quiet"))))
            continue;
        AUTO_FREE char *target = host_rule_for(host, (uint16_t)number(row, "port"));
        const json_t *before = json_object_get(sums, target);
        json_t *sum = json_object();
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            json_object_set_new(sum, keys[i], json_integer(number(before, keys[i]) + number(row, keys[i])));
        json_object_set_new(sums, target, sum);
    }
    return sums;
}

static void report(const Session *session, bool blocked) {
    AUTO_JSON *sums = sum_by_target(session->network, blocked);
    AUTO_LIST StringList parts = {0};
    const char *target = NULL;
    json_t *sum = NULL;
    json_object_foreach(sums, target, sum) {
        AUTO_FREE char *sent = units_format_size(number(sum, "sent"));
        AUTO_FREE char *received = units_format_size(number(sum, "received"));
        if (parts.count < MOST_NAMED)
            list_adopt(&parts,
                       blocked ? string_copy(target) : string_format("%s (%s out, %s in)", target, sent, received));
    }
    if (json_object_size(sums) > MOST_NAMED)
        list_adopt(&parts, string_format("and %zu more; see: sandvault audit log --session %s",
                                         json_object_size(sums) - MOST_NAMED, session->service.id));
    AUTO_FREE char *line = list_join(&parts, ", ");
    if (parts.count)
        output_notice("%s %s", blocked ? "blocked" : "reached", line);
}

bool session_report_network(Session *session, Error *error) {
    if (!session_is_quiet(session)) {
        report(session, false);
        report(session, true);
    }
    return true;
}
