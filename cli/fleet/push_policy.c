#include "cli/fleet/push_policy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/fleet/call.h"
#include "cli/fleet/envelope.h"
#include "lib/base/file.h"
#include "lib/policy/keys.h"

enum { MAX_SECRETS = 64 };

static bool is_name_and_url(const char *name, const char *url) {
    Error ignored = {0};
    return url && key_check_variable(name, NULL, &ignored) && key_check_url(url, NULL, &ignored);
}

// `given` is NAME=URL, and is cut in two. `names` has those that came before.
static bool add_secret(char *given, StringList *names, Message *secrets, Error *error) {
    char *url = given;
    const char *name = strsep(&url, "=");
    // The message does not quote it, in case a value was typed in place of the URL.
    if (!is_name_and_url(name, url))
        return error_set(error, "--secret takes NAME=URL, such as API_KEY=https://api.example.com");
    const char *value = getenv(name);
    if (!value)
        return error_set(error, "export %s, which gives its value", name);
    if (list_contains(names, name))
        return error_set(error, "the secret %s is given twice", name);
    if (!secret_check_value(value, error))
        return error_wrap(error, "%s", name);
    list_add(names, name);
    fleet_secret_put(secrets, &(FleetSecret){.name = name, .url = url, .value = value});
    return true;
}

bool push_policy_read_secrets(const Arguments *arguments, PolicyPush *push, Error *error) {
    AUTO_LIST StringList given = {0};
    arguments_values(arguments, "secret", &given);
    // So that the same secrets in another order do not count as a change.
    list_sort(&given);
    bool removes_all = arguments_has(arguments, "no-secrets");
    if (given.count > MAX_SECRETS)
        return error_set(error, "the secrets are over the limit of %d", MAX_SECRETS);
    if (given.count > 0 && removes_all)
        return error_set(error, "give either --secret or --no-secrets");
    push->has_secrets = given.count > 0 || removes_all;
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < given.count; i++)
        if (!add_secret(given.items[i], &names, &push->secrets, error))
            return false;
    return true;
}

// The time in milliseconds, but always past the host's last serial: this clock may be behind another operator's.
static uint64_t choose_serial(json_int_t last) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t milliseconds = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (last < milliseconds || last == INT64_MAX)
        return (uint64_t)milliseconds;
    return (uint64_t)last + 1;
}

// Asks the host for its key and its last serial.
static bool make_envelope(const Destination *destination, const PolicyPush *push, Envelope *envelope, Error *error) {
    AUTO_JSON *facts = call_for_object(destination, CALL_SANDVAULT("exec $S fleet describe"), NULL, error);
    if (!facts)
        return false;
    const char *host_key = json_text_at(facts, "key");
    // This checks its length too, which makes the copy safe.
    unsigned char parsed[FLEET_KEY_BYTES];
    if (!fleet_key_parse(host_key, parsed))
        return error_set(error, "it has joined no fleet; see: sandvault fleet provision --help");
    memcpy(envelope->host, host_key, sizeof envelope->host);
    envelope->serial = choose_serial(json_integer_at(facts, "serial"));
    buffer_append(&envelope->policy, push->policy.data, push->policy.length);
    envelope->has_secrets = push->has_secrets;
    if (!push->has_secrets)
        return true;
    return fleet_secrets_seal(&push->secrets, envelope->host, &envelope->secrets, error);
}

bool push_policy_to_host(const Host *host, json_t *row, const void *context, Error *error) {
    const PolicyPush *push = context;
    const Destination *destination = &host->destination;
    AUTO_ENVELOPE Envelope envelope = {0};
    if (!make_envelope(destination, push, &envelope, error))
        return false;
    AUTO_BUFFER Buffer bytes = {0};
    envelope_sign(&envelope, &push->signer, &bytes);
    json_object_set_new(row, "serial", json_integer((json_int_t)envelope.serial));
    if (push->output_folder) {
        AUTO_FREE char *path = string_format("%s/%s.bundle", push->output_folder, destination->label);
        json_object_set_new(row, "bundle", json_from_text(path));
        return file_replace(AT_FDCWD, path, bytes.data, bytes.length, 0600, error);
    }
    AUTO_JSON *answer = call_for_object(destination, CALL_SANDVAULT("exec $R $S fleet accept"), &bytes, error);
    if (!answer)
        return false;
    json_object_set_new(row, "changed", json_boolean(json_is_true_at(answer, "changed")));
    return true;
}

void push_policy_free(PolicyPush *push) {
    signer_wipe(&push->signer);
    buffer_free(&push->policy);
    wire_free(&push->secrets);
    memory_release(&push->output_folder);
}
