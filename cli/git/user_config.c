#include "cli/git/user_config.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/variables.h"
#include "cli/redact/prose.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"

enum { MAX_FILES = 50, MAX_BYTES = 256 << 10 };

typedef struct {
    const char *repository;
    UserConfig *config;
    char *ignore_file, *attributes_file;
    int files;
} Reader;

// What an agent could have written may name only files that go by the usual names. Any other might be a secret.
// Of an included file only the settings that the filter keeps get inside, so more names are safe there.
static const char *const usual_includes[] = {"*gitconfig*", ".git*", "config[-._]*", "*.inc", NULL};
static const char *const usual_ignore_files[] = {"*gitignore*", "*ignore", "*ignore[-._]global", "*excludes", NULL};
static const char *const usual_other_files[] = {"*gitattributes*", "attributes", "*gitmessage*", "*hooks", "*template*",
                                                "*signers",        NULL};

static const char *const outside_keys[] = {"user.name",      "user.email",   "user.signingkey",
                                           "gpg.format",     "gpg.*program", "gpg.ssh.defaultkeycommand",
                                           "commit.gpgsign", "tag.gpgsign",  "tag.forcesignannotated",
                                           "core.sshcommand"};

static bool read_text(const char *path, Buffer *text) {
    Error error;
    if (path[0] != '/')
        return false;
    if (agent_paths_read(path, MAX_BYTES, text, &error))
        return true;
    if (error.code == ELOOP)
        output_notice("git's %s is left out: %s", path, error.message);
    return false;
}

static void read_clean(const char *path, Buffer *clean) {
    AUTO_BUFFER Buffer text = {0};
    if (read_text(path, &text))
        text_clean(buffer_text(&text), text.length, CLEAN_CODE, clean);
}

// Whether to read `path`, which the configuration in `file` names.
static bool may_follow(const char *file, const char *path, const char *const *usual) {
    Error why;
    if (!agent_could_write(file, &why))
        return true;
    for (; *usual; usual++)
        if (fnmatch(*usual, path_name(path), 0) == 0)
            return true;
    output_notice("git's %s is left out, since an agent could have named it in %s (%s); put gitconfig or gitignore in "
                  "its name",
                  path, file, why.message);
    return false;
}

// Naming such a file gains an agent nothing, since it could have written the same settings itself.
static bool lies_in_share(const char *path) {
    AUTO_FREE char *real = agent_paths_resolve(path, &(Error){0});
    return real && agent_paths_is_recorded(real);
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
    if (!read_text(path, &text))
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

// The part before the first wildcard may lead through a link, and `**/` matches no folder too.
static bool matches_repository(const char *pattern, const char *repository, int flags) {
    if (fnmatch(pattern, repository, flags) == 0)
        return true;
    const char *any_folders = strstr(pattern, "/**/");
    AUTO_FREE char *shorter =
        any_folders ? string_format("%.*s%s", (int)(any_folders - pattern), pattern, any_folders + strlen("/**"))
                    : NULL;
    if (shorter && fnmatch(shorter, repository, flags) == 0)
        return true;
    const char *rest = pattern + strcspn(pattern, "*?[");
    while (rest > pattern && *rest != '/')
        rest--;
    AUTO_FREE char *start = string_format("%.*s", (int)(rest - pattern), pattern);
    AUTO_FREE char *real = start[0] == '/' ? agent_paths_resolve(start, &(Error){0}) : NULL;
    AUTO_FREE char *resolved = real ? string_format("%s%s", real, rest) : NULL;
    return resolved && fnmatch(resolved, repository, flags) == 0;
}

// As it is when the session starts.
static bool is_on_branch(const Reader *reader, const char *pattern) {
    AUTO_FREE char *path = path_join(reader->repository, "HEAD");
    AUTO_BUFFER Buffer head = {0};
    AUTO_FREE char *whole = string_format("ref: refs/heads/%s%s\n", pattern, text_ends_with(pattern, "/") ? "*" : "");
    return read_text(path, &head) && fnmatch(whole, buffer_text(&head), 0) == 0;
}

// Whether this key includes another file.
static bool includes(const Reader *reader, const char *key, const char *file) {
    static const char by_remote[] = "hasconfig:remote.*.url:";
    if (!reader->repository || fnmatch("includeif.*:*.path", key, 0) != 0)
        return strcmp(key, "include.path") == 0;
    key += strlen("includeif.");
    AUTO_FREE char *condition = string_format("%.*s", (int)(strlen(key) - strlen(".path")), key);
    if (text_starts_with(condition, by_remote))
        return has_remote(reader, condition + strlen(by_remote));
    if (text_starts_with(condition, "onbranch:"))
        return is_on_branch(reader, condition + strlen("onbranch:"));
    bool any_case = text_starts_with(condition, "gitdir/i:");
    if (!any_case && !text_starts_with(condition, "gitdir:"))
        return false;
    AUTO_FREE char *whole = anchor_pattern(strchr(condition, ':') + 1, file);
    AUTO_FREE char *pattern = string_format("%s%s", whole, text_ends_with(whole, "/") ? "*" : "");
    return matches_repository(pattern, reader->repository, any_case ? FNM_CASEFOLD : 0);
}

bool git_key_includes(const char *repository, const char *key, const char *file) {
    return includes(&(Reader){.repository = repository}, key, file);
}

// The gateway has no key for SSH, so an address that works inside must not be turned into one that needs it.
static bool sends_to_ssh(const char *key) {
    if (fnmatch("url.*.*insteadof", key, 0) != 0)
        return false;
    const char *address = key + strlen("url.");
    const char *colon = strchr(address, ':');
    bool is_like_scp = colon && colon[1] != '/' && !memchr(address, '/', (size_t)(colon - address));
    return is_like_scp || strstr(address, "ssh://");
}

static void carry_setting(const Reader *reader, const char *file, const GitSetting *setting) {
    UserConfig *config = reader->config;
    const char *value = setting->value ? setting->value : "true";
    if (wildcard_any_matches(outside_keys, COUNT_OF(outside_keys), setting->key, 0))
        variables_set(&config->for_outside, setting->key, value);
    if (sends_to_ssh(setting->key) || config->settings.length > MAX_BYTES)
        return;
    bool names_file = field_filter_names_file(config->filter, setting->key) && strchr("~/", value[0]) && value[0];
    AUTO_FREE char *expanded = names_file ? expand(value, file) : string_copy(value);
    if (names_file && expanded && fnmatch("http.*sslcainfo", setting->key, 0) == 0)
        list_add_unique(&config->authorities, expanded);
    if (names_file && !may_follow(file, expanded, usual_other_files))
        return;
    AUTO_FREE char *kept = field_filter_value(config->filter, setting->key, expanded);
    if (kept)
        git_config_append(&config->settings, setting->key, kept);
}

static void choose_file(char **chosen, const char *file, const char *value, const char *const *usual) {
    AUTO_FREE char *named = expand(value, file);
    if (!may_follow(file, named, usual))
        return;
    free(*chosen);
    *chosen = TAKE(named);
}

static void read_config(Reader *reader, const char *file) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    // The limit also ends a circle of includes.
    reader->files++;
    if (reader->files > MAX_FILES)
        return;
    if (!read_text(file, &text))
        return;
    git_config_parse(&text, &config);
    for (size_t i = 0; i < config.count; i++) {
        const GitSetting *setting = &config.items[i];
        if (setting->value && includes(reader, setting->key, file)) {
            AUTO_FREE char *included = expand(setting->value, file);
            if (lies_in_share(included) || may_follow(file, included, usual_includes))
                read_config(reader, included);
        } else if (setting->value && strcmp(setting->key, "core.excludesfile") == 0) {
            choose_file(&reader->ignore_file, file, setting->value, usual_ignore_files);
        } else if (setting->value && strcmp(setting->key, "core.attributesfile") == 0) {
            choose_file(&reader->attributes_file, file, setting->value, usual_other_files);
        } else {
            carry_setting(reader, file, setting);
        }
    }
}

static char *config_folder(void) {
    const char *base = getenv("XDG_CONFIG_HOME");
    return base && base[0] == '/' ? string_copy(base) : expand("~/.config", "");
}

static void list_global_files(StringList *files) {
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    if (named) {
        list_add(files, named);
        return;
    }
    AUTO_FREE char *folder = config_folder();
    list_adopt(files, string_format("%s/git/config", folder));
    list_adopt(files, expand("~/.gitconfig", ""));
}

void git_read_user_config(UserConfig *config) {
    AUTO_FREE char *folder = config_folder();
    Reader reader = {
        .repository = config->repository,
        .config = config,
        .ignore_file = string_format("%s/git/ignore", folder),
        .attributes_file = string_format("%s/git/attributes", folder),
    };
    AUTO_LIST StringList files = {0};
    list_global_files(&files);
    for (size_t i = 0; i < files.count; i++)
        read_config(&reader, files.items[i]);
    AUTO_FREE char *ignore_file = reader.ignore_file;
    AUTO_FREE char *attributes_file = reader.attributes_file;
    read_clean(ignore_file, &config->ignores);
    read_clean(attributes_file, &config->attributes);
}

void git_read_included_config(UserConfig *config, const char *file) {
    Reader reader = {.repository = config->repository, .config = config};
    read_config(&reader, file);
    free(reader.ignore_file);
    free(reader.attributes_file);
}

// Whether the key can name something that `git clone` runs, or takes hooks from.
static bool is_used_by_clone(const char *key) {
    static const char *const keys[] = {"core.sshcommand", "core.askpass",       "core.gitproxy",
                                       "core.hookspath",  "core.fsmonitor",     "init.templatedir",
                                       "filter.*",        "credential.*helper", "uploadpack.*"};
    return wildcard_any_matches(keys, COUNT_OF(keys), key, 0);
}

static bool is_agents(bool counts_programs, Error *why) {
    AUTO_LIST StringList files = {0};
    list_global_files(&files);
    // The list grows as includes are found. Each counts, whatever its condition.
    for (size_t next = 0; next < files.count; next++) {
        const char *file = files.items[next];
        if (next == MAX_FILES) {
            error_set(why, "it includes more than %d files", MAX_FILES);
            return true;
        }
        if (agent_could_write(file, why))
            return true;
        AUTO_BUFFER Buffer text = {0};
        AUTO_GIT_CONFIG GitConfig config = {0};
        read_text(file, &text);
        git_config_parse(&text, &config);
        for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
            if (!setting->value)
                continue;
            if (fnmatch("include*.path", setting->key, 0) == 0)
                list_adopt(&files, expand(setting->value, file));
            else if (counts_programs && is_used_by_clone(setting->key) &&
                     variables_name_agents_file(setting->value, why))
                return true;
        }
    }
    return false;
}

bool git_user_config_is_agents(Error *why) {
    return is_agents(true, why);
}

bool git_user_config_files_are_agents(Error *why) {
    return is_agents(false, why);
}
