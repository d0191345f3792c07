#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/commands/fleet.h"
#include "cli/fleet/call.h"
#include "cli/fleet/ceiling_file.h"
#include "cli/fleet/envelope.h"
#include "cli/fleet/fanout.h"
#include "cli/fs/caller.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"
#include "lib/policy/keys.h"

enum { MOST_SECRETS = 64 };

typedef struct {
    Signer signer;
    Buffer policy;
    bool has_secrets;
    Message secrets;
    const char *output; // a folder, or NULL to send
} Push;

static void push_free(Push *push) {
    signer_wipe(&push->signer);
    buffer_free(&push->policy);
    wire_free(&push->secrets);
}

// Past the host's last, so that a clock that is behind another operator's does not make a new bundle an old one.
static uint64_t choose_serial(json_int_t last) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t milliseconds = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    return (uint64_t)(last < milliseconds || last == INT64_MAX ? milliseconds : last + 1);
}

static bool push_to(const Member *member, json_t *row, const void *context, Error *error) {
    const Push *push = context;
    const Destination *destination = &member->destination;
    AUTO_JSON *facts = call_for_object(destination, CALL_SANDVAULT("exec $S fleet describe"), NULL, error);
    if (!facts)
        return false;
    AUTO_ENVELOPE Envelope envelope = {choose_serial(json_integer_at(facts, "serial")),
                                       .has_secrets = push->has_secrets};
    if (!fleet_key_parse(json_text_at(facts, "key"), (unsigned char[FLEET_KEY_BYTES]){0}))
        return error_set(error, "it has joined no fleet; see: sandvault fleet provision --help");
    memcpy(envelope.host, json_text_at(facts, "key"), sizeof envelope.host);
    buffer_append(&envelope.policy, push->policy.data, push->policy.length);
    if (push->has_secrets && !fleet_secrets_seal(&push->secrets, envelope.host, &envelope.secrets, error))
        return false;
    AUTO_BUFFER Buffer bytes = {0};
    envelope_sign(&envelope, &push->signer, &bytes);
    json_object_set_new(row, "serial", json_integer((json_int_t)envelope.serial));
    if (push->output) {
        AUTO_FREE char *path = string_format("%s/%s.bundle", push->output, destination->label);
        json_object_set_new(row, "bundle", json_from_text(path));
        return file_replace(AT_FDCWD, path, bytes.data, bytes.length, 0600, error);
    }
    AUTO_JSON *answer = call_for_object(destination, CALL_SANDVAULT("exec $R $S fleet accept"), &bytes, error);
    if (answer)
        json_object_set_new(row, "changed", json_boolean(json_is_true_at(answer, "changed")));
    return answer;
}

static bool gather_secrets(const Arguments *arguments, Push *push, Error *error) {
    AUTO_LIST StringList given = {0}, names = {0};
    arguments_values(arguments, "secret", &given);
    list_sort(&given);
    push->has_secrets = given.count || arguments_has(arguments, "no-secrets");
    if (given.count > MOST_SECRETS)
        return error_set(error, "the secrets are over the limit of %d", MOST_SECRETS);
    if (given.count && arguments_has(arguments, "no-secrets"))
        return error_set(error, "give either --secret or --no-secrets");
    for (size_t i = 0; i < given.count; i++) {
        char *url = given.items[i];
        const char *name = strsep(&url, "="), *value = getenv(name);
        // What follows the name is not shown, in case it is the value.
        if (!key_check_variable(name, NULL, error) || !url || !key_check_url(url, NULL, error))
            return error_set(error, "--secret takes NAME=URL, such as API_KEY=https://api.example.com");
        if (!value || list_contains(&names, name))
            return error_set(error, value ? "the secret %s is given twice" : "export %s, which gives its value", name);
        if (!secret_check_value(value, error))
            return error_wrap(error, "%s", name);
        list_add(&names, name);
        fleet_secret_put(&push->secrets, &(FleetSecret){name, url, value});
    }
    return true;
}

static int push_policy(const Arguments *arguments, Error *error) {
    const char *output = arguments_value(arguments, "output");
    AUTO_FREE char *folder = output ? caller_resolve(output) : NULL;
    AUTO(push_free) Push push = {.output = folder};
    if (!ceiling_file_read(arguments_word(arguments, 0), &push.policy, error) ||
        !gather_secrets(arguments, &push, error) || !signer_load(&push.signer, error) ||
        (folder && !caller_make_folders(folder, error)))
        return COMMAND_FAILED;
    AUTO_JSON *rows = fanout_run(arguments, &(Fanout){push_to, &push, 120000}, error);
    const char *const columns[] = {"host", "ok", folder ? "bundle" : "changed", "error", NULL};
    return rows ? fanout_report(arguments, rows, columns) : COMMAND_FAILED;
}

static int print_key(const Arguments *arguments, Error *error) {
    AUTO(signer_wipe) Signer signer = {0};
    if (!signer_load(&signer, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "%s", signer.key);
    return 0;
}

static const Option options[] = {
    {"secret", 0, "NAME=URL", "a secret for every enrolled user, for this URL alone; its value is $NAME"},
    {"no-secrets", 0, NULL, "remove the hosts' organisation secrets"},
    {"output", 'o', "DIR", "write each host's bundle here, for `fleet accept`, and send nothing"},
    {0},
};

const Command fleet_push_policy = {
    .name = "push-policy",
    .usage = "-i INVENTORY [OPTIONS] CEILING",
    .summary = "sign a ceiling and install it on each host, with the organisation's secrets",
    .details = "It needs root or sudo there. The secrets given replace all that a host has; with none, it keeps them.\n"
               "Running sessions keep the ceiling that they started under.",
    .examples = "sandvault fleet push-policy -i hosts.ini ceiling.json\n"
                "sandvault fleet push-policy -i hosts.ini ceiling.json --secret API_KEY=https://api.example.com",
    .options = {fanout_options, options},
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = push_policy,
};

const Command fleet_key = {
    .name = "key",
    .usage = "",
    .summary = "print the public half of the key with which you sign ceilings",
    .details = "The key is made on first use, as fleet.key in your sandvault configuration folder.",
    .examples = "sandvault fleet key >operator.pub",
    .is_local = true,
    .run = print_key,
};
