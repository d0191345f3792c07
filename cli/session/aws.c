// What a session with a secret for AWS takes from the caller: the variables that make up the credential, and the
// region.
#include <stdlib.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/redact/fields.h"
#include "cli/session/steps.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/request.h"

enum { MAX_CONFIG_BYTES = 1 << 20 };

// `fallback` if the variable is not set, or is empty.
static const char *variable_or(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && value[0] ? value : fallback;
}

char *session_join_aws_credential(const Secret *secret, const char *value, Error *error) {
    // Any other variable holds the whole credential already.
    if (!secret_signs_for_aws(secret) || strcmp(secret->name, "AWS_ACCESS_KEY_ID") != 0)
        return string_copy(value);
    const char *secret_key = variable_or("AWS_SECRET_ACCESS_KEY", NULL);
    if (!secret_key) {
        error_set(error, "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not; set both or neither");
        return NULL;
    }
    AUTO_JSON *credential =
        json_pack("{so so so}", "AccessKeyId", json_from_text(value), "SecretAccessKey", json_from_text(secret_key),
                  "SessionToken", json_from_text(variable_or("AWS_SESSION_TOKEN", "")));
    return json_dumps(credential, JSON_COMPACT);
}

static void keep_region_of(FieldFilter *filter, const char *section) {
    AUTO_BUFFER Buffer pattern = {0};
    wildcard_append_literal(&pattern, section);
    list_adopt(&filter->keep, string_format("%s.region", buffer_text(&pattern)));
}

// The region of the caller's profile, or NULL. To ask the aws command would take it half a second.
static char *read_configured_region(void) {
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read_text(variable_or("AWS_CONFIG_FILE", "~/.aws/config"), MAX_CONFIG_BYTES, &text, &(Error){0}))
        return NULL;
    const char *profile = variable_or("AWS_PROFILE", variable_or("AWS_DEFAULT_PROFILE", "default"));
    AUTO_FREE char *section = string_format("profile %s", profile);
    AUTO_FIELD_FILTER FieldFilter filter = {0};
    keep_region_of(&filter, section);
    if (strcmp(profile, "default") == 0)
        keep_region_of(&filter, profile);
    AUTO_BUFFER Buffer kept = {0};
    filter_lines(CARRY_INI, buffer_text(&text), &filter, &kept);
    static const char label[] = "\nregion = ";
    const char *line = strstr(buffer_text(&kept), label);
    if (!line)
        return NULL;
    const char *region = line + strlen(label);
    return string_format("%.*s", (int)strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-"), region);
}

static bool has_aws_secret(const Policy *policy) {
    for (size_t i = 0; i < policy->secrets.count; i++)
        if (secret_signs_for_aws(&policy->secrets.items[i]))
            return true;
    return false;
}

// The policy's comes first, then the caller's.
static char *find_region(const StringList *environment) {
    const char *const candidates[] = {variables_get(environment, "AWS_REGION"),
                                      variables_get(environment, "AWS_DEFAULT_REGION"), getenv("AWS_REGION"),
                                      getenv("AWS_DEFAULT_REGION")};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] && candidates[i][0])
            return string_copy(candidates[i]);
    return read_configured_region();
}

void session_set_aws_region(const Policy *policy, StringList *environment) {
    AUTO_FREE char *region = has_aws_secret(policy) ? find_region(environment) : NULL;
    if (!region || !region[0])
        return;
    // Some SDKs read one, and some the other.
    variables_set(environment, "AWS_REGION", region);
    variables_set(environment, "AWS_DEFAULT_REGION", region);
}
