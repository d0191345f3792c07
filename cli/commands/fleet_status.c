// `sandvault fleet status`: a row from each host's `fleet describe`.
#include <string.h>

#include "cli/commands/fleet.h"
#include "cli/fleet/call.h"
#include "cli/fleet/ceiling_file.h"
#include "cli/fleet/envelope.h"
#include "cli/fleet/fanout.h"

enum { HOST_TIMEOUT_MS = 60 * 1000 };

typedef struct {
    char wanted[ENVELOPE_DIGEST_SIZE]; // the ceiling's digest, or "" for whichever each host last accepted
    bool as_root;
} StatusQuery;

// Cut short, since the host may say anything.
static json_t *text_or_null(const json_t *facts, const char *key) {
    const char *text = json_text_at(facts, key);
    return text[0] ? json_sprintf("%.64s", text) : json_null();
}

static bool query_host(const Host *host, json_t *row, const void *context, Error *error) {
    const StatusQuery *query = context;
    const char *script =
        query->as_root ? CALL_SANDVAULT("exec $R $S fleet describe") : CALL_SANDVAULT("exec $S fleet describe");
    AUTO_JSON *facts = call_for_object(&host->destination, script, NULL, error);
    if (!facts)
        return false;
    const char *wanted = query->wanted[0] ? query->wanted : json_text_at(facts, "accepted");
    bool is_healthy = json_is_true_at(facts, "healthy");
    bool has_drifted = wanted[0] && strcmp(wanted, json_text_at(facts, "policy")) != 0;
    static const char *const texts[] = {"version", "platform", "policy", "sessions_of"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(row, texts[i], text_or_null(facts, texts[i]));
    json_object_set_new(row, "healthy", json_boolean(is_healthy));
    json_object_set_new(row, "sessions", json_integer(json_integer_at(facts, "sessions")));
    json_object_set_new(row, "drift", wanted[0] ? json_boolean(has_drifted) : json_null());
    if (!is_healthy)
        return error_set(error, "%s", json_text_at(facts, "problem"));
    if (has_drifted)
        return error_set(error, "its ceiling is not the one %s; see: sandvault fleet push-policy --help",
                         query->wanted[0] ? "wanted" : "last pushed");
    return true;
}

static int status(const Arguments *arguments, Error *error) {
    StatusQuery query = {.as_root = arguments_has(arguments, "everyone")};
    const char *path = arguments_value(arguments, "policy");
    if (path) {
        AUTO_BUFFER Buffer policy = {0};
        if (!ceiling_file_read(path, &policy, error))
            return COMMAND_FAILED;
        envelope_digest(&policy, query.wanted);
    }
    Fanout fanout = {.job = query_host, .context = &query, .timeout_ms = HOST_TIMEOUT_MS};
    AUTO_JSON *rows = fanout_run(arguments, &fanout, error);
    if (!rows)
        return COMMAND_FAILED;
    const char *const columns[] = {"host", "ok", "version", "platform", "healthy", "sessions", "drift", "error", NULL};
    return fanout_report(arguments, rows, columns);
}

static const Option options[] = {
    {"policy", 0, "FILE", "the ceiling that every host should have; by default, the last that it accepted"},
    {"everyone", 0, NULL, "count every user's sessions, which needs root or sudo there"},
    {0},
};

const Command fleet_status = {
    .name = "status",
    .usage = "-i INVENTORY [OPTIONS]",
    .summary = "show each host's version, health, sessions, and drift from the wanted ceiling",
    .details = "It exits 1 if a host cannot be reached, cannot start a session, or has drifted.",
    .examples = "sandvault fleet status -i hosts.ini\nsandvault fleet status -i hosts.ini --policy ceiling.json --json",
    .options = {fanout_options, options},
    .is_local = true,
    .run = status,
};
