#include <string.h>

#include "cli/commands/fleet.h"
#include "cli/fleet/call.h"
#include "cli/fleet/ceiling_file.h"
#include "cli/fleet/envelope.h"
#include "cli/fleet/fanout.h"

typedef struct {
    char wanted[ENVELOPE_DIGEST_SIZE]; // "" for whatever each host last accepted
    bool as_root;
} Survey;

static json_t *text_or_null(const json_t *facts, const char *key) {
    return json_text_at(facts, key)[0] ? json_sprintf("%.64s", json_text_at(facts, key)) : json_null();
}

static bool look_at(const Member *member, json_t *row, const void *context, Error *error) {
    const Survey *survey = context;
    const char *script =
        survey->as_root ? CALL_SANDVAULT("exec $R $S fleet describe") : CALL_SANDVAULT("exec $S fleet describe");
    AUTO_JSON *facts = call_for_object(&member->destination, script, NULL, error);
    if (!facts)
        return false;
    const char *wanted = survey->wanted[0] ? survey->wanted : json_text_at(facts, "accepted");
    bool healthy = json_is_true_at(facts, "healthy");
    bool drift = wanted[0] && strcmp(wanted, json_text_at(facts, "policy")) != 0;
    const char *const texts[] = {"version", "platform", "policy", "sessions_of"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(row, texts[i], text_or_null(facts, texts[i]));
    json_object_set_new(row, "healthy", json_boolean(healthy));
    json_object_set_new(row, "sessions", json_integer(json_integer_at(facts, "sessions")));
    json_object_set_new(row, "drift", wanted[0] ? json_boolean(drift) : json_null());
    if (!healthy)
        return error_set(error, "%s", json_text_at(facts, "problem"));
    return !drift || error_set(error, "its ceiling is not the one %s; see: sandvault fleet push-policy --help",
                               survey->wanted[0] ? "wanted" : "last pushed");
}

static int status(const Arguments *arguments, Error *error) {
    Survey survey = {.as_root = arguments_has(arguments, "everyone")};
    const char *path = arguments_value(arguments, "policy");
    AUTO_BUFFER Buffer policy = {0};
    if (path && !ceiling_file_read(path, &policy, error))
        return COMMAND_FAILED;
    if (path)
        envelope_digest(&policy, survey.wanted);
    AUTO_JSON *rows = fanout_run(arguments, &(Fanout){look_at, &survey, 60000}, error);
    const char *const columns[] = {"host", "ok", "version", "platform", "healthy", "sessions", "drift", "error", NULL};
    return rows ? fanout_report(arguments, rows, columns) : COMMAND_FAILED;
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
