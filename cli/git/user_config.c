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

enum { MAX_FILES = 50, MAX_BYTES = 256 << 10 };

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
    if (!real)
        return false;
    return file_read(AT_FDCWD, real, MAX_BYTES, text, &(Error){0});
}

// As git reads a path in `file`: from the home, from the root, or from that file's folder.
static char *expand(const char *path, const char *file) {
    if (path_below(path, "~"))
        return string_format("%s%s", caller_home(), path + 1);
    return path[0] == '/' ? string_copy(path) : string_format("%.*s%s", (int)(path_name(file) - file), file, path);
}

static bool has_remote(const Reader *reader, const char *pattern) {
    AUTO_FREE char *path = string_format("%s/config", reader->repository);
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!read_text(reader, path, &text))
        return false;
    git_config_parse(&text, &config);
    for (size_t i = 0; i < config.count; i++) {
        const GitSetting *setting = &config.items[i];
        if (!setting->value || fnmatch("remote.*.url", setting->key, 0) != 0)
            continue;
        if (fnmatch(pattern, setting->value, 0) == 0)
            return true;
    }
    return false;
}

// The start of a gitdir pattern, by git's rules.
static char *anchor_pattern(const char *pattern, const char *file) {
    if (text_starts_with(pattern, "./"))
        return expand(pattern + strlen("./"), file);
    if (strchr("~/", pattern[0]))
        return expand(pattern, file);
    return string_format("*/%s", pattern);
}

// Whether this key includes another file. Of includeIf's conditions, only those are known by which people keep a work
// identity apart from a private one.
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
    AUTO_FREE char *whole = anchor_pattern(strchr(condition, ':') + 1, file);
    AUTO_FREE char *pattern = string_format("%s%s", whole, text_ends_with(whole, "/") ? "*" : "");
    return fnmatch(pattern, reader->repository, any_case ? FNM_CASEFOLD : 0) == 0;
}

static bool is_passed_in(const GitSetting *setting) {
    if (git_key_is_preference(setting->key))
        return true;
    if (!text_starts_with(setting->key, "alias.") || !setting->value)
        return false;
    // An alias may hold a token.
    return !credentials_find(setting->value, strlen(setting->value), 0, &(Credential){0});
}

static void read_config(Reader *reader, const char *file) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    // The limit also ends a circle of includes.
    reader->files++;
    if (reader->files > MAX_FILES)
        return;
    if (!read_text(reader, file, &text))
        return;
    git_config_parse(&text, &config);
    for (size_t i = 0; i < config.count; i++) {
        const GitSetting *setting = &config.items[i];
        if (setting->value && includes(reader, setting->key, file)) {
            AUTO_FREE char *included = expand(setting->value, file);
            read_config(reader, included);
        } else if (setting->value && strcmp(setting->key, "core.excludesfile") == 0) {
            free(reader->ignore_file);
            reader->ignore_file = expand(setting->value, file);
        } else if (is_passed_in(setting) && reader->settings->length < MAX_BYTES) {
            git_config_append(reader->settings, setting->key, setting->value);
        }
    }
}

void git_read_user_config(const char *repository, PathResolver *resolve, const void *context, Buffer *settings,
                          Buffer *ignores) {
    const char *base = getenv("XDG_CONFIG_HOME");
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *folder = base && base[0] == '/' ? string_copy(base) : expand("~/.config", "");
    AUTO_FREE char *first = string_format("%s/git/config", folder);
    AUTO_FREE char *second = expand("~/.gitconfig", "");
    Reader reader = {
        .repository = repository,
        .resolve = resolve,
        .context = context,
        .settings = settings,
        .ignore_file = string_format("%s/git/ignore", folder),
    };
    read_config(&reader, named ? named : first);
    if (!named)
        read_config(&reader, second);
    AUTO_FREE char *ignore_file = reader.ignore_file;
    if (!read_text(&reader, ignore_file, ignores))
        buffer_free(ignores);
}
