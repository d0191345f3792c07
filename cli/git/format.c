#include "cli/git/format.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/text.h"

// See gitrepository-layout(5). Each has a pattern for the values that we understand.
static const struct {
    const char *key, *value;
} extensions[] = {
    {"extensions.objectformat", "sha1"},     {"extensions.objectformat", "sha256"},
    {"extensions.refstorage", "files"},      {"extensions.refstorage", "reftable"},
    {"extensions.worktreeconfig", "*"},      {"extensions.relativeworktrees", "*"},
    {"extensions.partialclone", "*"},        {"extensions.preciousobjects", "*"},
    {"extensions.submodulepathconfig", "*"}, {"extensions.noop*", "*"},
};

static bool is_known_extension(const GitSetting *setting) {
    const char *value = setting->value ? setting->value : "";
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (fnmatch(extensions[i].key, setting->key, 0) == 0 && fnmatch(extensions[i].value, value, 0) == 0)
            return true;
    return false;
}

static bool has_value(const GitConfig *config, const char *key, const char *value) {
    const char *found = git_config_get(config, key);
    return found && strcmp(found, value) == 0;
}

bool git_format_read(const GitConfig *config, GitFormat *format, Error *error) {
    const char *version = git_config_get(config, "core.repositoryformatversion");
    if (version && strcmp(version, "0") != 0 && strcmp(version, "1") != 0)
        return error_set(error, "the repository has a format version that sandvault does not know");
    *format = (GitFormat){.is_sha256 = has_value(config, "extensions.objectformat", "sha256"),
                          .is_reftable = has_value(config, "extensions.refstorage", "reftable")};
    for (const GitSetting *setting = config->items; setting < config->items + config->count; setting++) {
        if (text_starts_with(setting->key, "extensions.") && !is_known_extension(setting))
            return error_set(error, "the repository uses %s in a way that sandvault does not know", setting->key);
        if (strcmp(setting->key, "extensions.partialclone") == 0 || fnmatch("remote.*.promisor", setting->key, 0) == 0)
            format->is_partial = true;
    }
    return true;
}

void git_format_append(const GitFormat *format, Buffer *text) {
    git_config_append(text, "core.repositoryformatversion", format->is_sha256 || format->is_reftable ? "1" : "0");
    if (format->is_sha256)
        git_config_append(text, "extensions.objectformat", "sha256");
    if (format->is_reftable)
        git_config_append(text, "extensions.refstorage", "reftable");
}

size_t git_format_id_bytes(const GitFormat *format) {
    return format->is_sha256 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES;
}

bool git_starts_with_id(const char *text, size_t id_bytes) {
    return strspn(text, "0123456789abcdef") == 2 * id_bytes;
}
