#include "cli/git/user_config.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/caller.h"
#include "cli/git/allowlist.h"
#include "lib/audit/redact.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MOST_FILES = 50, MOST_BYTES = 256 << 10 };

typedef struct {
    const char *repository;
    PathResolver *resolve;
    const void *context;
    Buffer *settings;
    char *ignore_file;
    int files;
} Reader;

static bool read_text(const Reader *reader, const char *path, Buffer *text) {
    AUTO_FREE char *real = reader->resolve(path, reader->context);
    return real && file_read(AT_FDCWD, real, MOST_BYTES, text, &(Error){0});
}

static char *expand(const char *path, const char *file) {
    if (path_below(path, "~"))
        return string_format("%s%s", caller_home(), path + 1);
    return path[0] == '/' ? string_copy(path) : string_format("%.*s%s", (int)(path_name(file) - file), file, path);
}

static bool has_remote(const Reader *reader, const char *pattern) {
    AUTO_FREE char *path = string_format("%s/config", reader->repository);
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    bool found = false;
    if (read_text(reader, path, &text))
        git_config_parse(&text, &config);
    for (size_t i = 0; i < config.count; i++)
        found |= fnmatch("remote.*.url", config.items[i].key, 0) == 0 && config.items[i].value &&
                 fnmatch(pattern, config.items[i].value, 0) == 0;
    return found;
}

// The conditions by which people keep a work identity apart from a private one.
static bool includes(const Reader *reader, const char *key, const char *file) {
    static const char by_remote[] = "hasconfig:remote.*.url:";
    if (!reader->repository || fnmatch("includeif.*:*.path", key, 0) != 0)
        return strcmp(key, "include.path") == 0;
    key += strlen("includeif.");
    AUTO_FREE char *condition = string_format("%.*s", (int)(strlen(key) - strlen(".path")), key);
    if (text_starts_with(condition, by_remote))
        return has_remote(reader, condition + strlen(by_remote));
    bool any_case = text_starts_with(condition, "gitdir/i:");
    if (!any_case && !text_starts_with(condition, "gitdir:"))
        return false;
    const char *place = strchr(condition, ':') + 1;
    AUTO_FREE char *whole = text_starts_with(place, "./") ? expand(place + 2, file)
                            : strchr("~/", place[0])      ? expand(place, file)
                                                          : string_format("*/%s", place);
    AUTO_FREE char *pattern = string_format("%s%s", whole, text_ends_with(whole, "/") ? "*" : "");
    return fnmatch(pattern, reader->repository, any_case ? FNM_CASEFOLD : 0) == 0;
}

static bool is_carried(const GitSetting *setting) {
    return git_key_is_taste(setting->key) ||
           (text_starts_with(setting->key, "alias.") && setting->value &&
            !redact_find(setting->value, strlen(setting->value), 0, &(Credential){0}));
}

static void read_config(Reader *reader, const char *file) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (++reader->files > MOST_FILES || !read_text(reader, file, &text))
        return;
    git_config_parse(&text, &config);
    for (const GitSetting *setting = config.items; setting && setting < config.items + config.count; setting++) {
        if (setting->value && includes(reader, setting->key, file)) {
            AUTO_FREE char *included = expand(setting->value, file);
            read_config(reader, included);
        } else if (setting->value && strcmp(setting->key, "core.excludesfile") == 0) {
            free(reader->ignore_file);
            reader->ignore_file = expand(setting->value, file);
        } else if (is_carried(setting) && reader->settings->length < MOST_BYTES) {
            git_config_append(reader->settings, setting->key, setting->value);
        }
    }
}

void git_read_user_config(const char *repository, PathResolver *resolve, const void *context, Buffer *settings,
                          Buffer *ignores) {
    const char *base = getenv("XDG_CONFIG_HOME"), *named = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *folder = base && base[0] == '/' ? string_copy(base) : expand("~/.config", "");
    AUTO_FREE char *first = string_format("%s/git/config", folder), *second = expand("~/.gitconfig", "");
    Reader reader = {repository, resolve, context, settings, string_format("%s/git/ignore", folder)};
    read_config(&reader, named ? named : first);
    if (!named)
        read_config(&reader, second);
    AUTO_FREE char *ignore_file = reader.ignore_file;
    if (!read_text(&reader, ignore_file, ignores))
        buffer_free(ignores);
}
