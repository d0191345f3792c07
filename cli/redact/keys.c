#include "cli/redact/keys.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/redact/prose.h"
#include "cli/redact/values.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/base/wildcard.h"

enum { MAX_SEARCHED_BYTES = 1 << 20, MAX_SEARCHED_ENTRIES = 20000, MAX_NAME_LENGTH = 100 };

// In the home.
static const char *const places[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".kube",
    ".azure",
    ".password-store",
    ".docker",
    ".pki",
    ".mozilla",
    ".thunderbird",
    ".config/gh",
    ".config/gcloud",
    ".config/op",
    ".config/sops",
    ".config/rclone",
    ".config/google-chrome",
    ".config/chromium",
    ".local/share/keyrings",
    ".local/share/opencode",
    ".codex/auth.json",
    ".pi/agent/auth.json",
    ".claude.json",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    "Library/Keychains",
    "Library/Cookies",
};

static const char *const names[] = {
    ".ssh",     ".gnupg",    ".env",    ".env.*",       "*.env",       "*.key",  "*.pem",
    "*.p12",    "*.pfx",     "*.jks",   "*.kdbx",       "*.tfstate*",  "id_*",   ".netrc",
    ".npmrc",   ".pypirc",   ".pgpass", "*credential*", "*creds*",     "secret", "secrets",
    "secret.*", "secrets.*", "token",   "tokens",       "*[-_.]token", "keys",   "*_history",
};

static bool has_keys_name(const char *name) {
    return wildcard_any_matches(names, COUNT_OF(names), name, FNM_CASEFOLD);
}

bool keys_lie_at(const char *path) {
    if (path_below(caller_home(), path))
        return true;
    const char *in_home = path_below(path, caller_home());
    for (size_t i = 0; in_home && i < COUNT_OF(places); i++)
        if (path_overlaps(in_home, places[i]))
            return true;
    AUTO_LIST StringList parts = {0};
    list_split(&parts, in_home ? in_home : path, '/');
    for (size_t i = 0; i < parts.count; i++)
        if (has_keys_name(parts.items[i]))
            return true;
    return false;
}

// As in `password = hunter2`, which in source code would be a variable.
static bool has_secret_setting(const char *text) {
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        size_t length = strcspn(line, " \t=:\n");
        const char *sign = line + length + strspn(line + length, " \t");
        AUTO_FREE char *name = string_format("%.*s", length < MAX_NAME_LENGTH ? (int)length : 0, line);
        if (*sign && strchr("=:", *sign) && value_name_is_secret(name))
            return true;
    }
    return false;
}

static bool is_source_code(const char *name) {
    static const char *const patterns[] = {"*.[ch]", "*.[ch]pp", "*.py",   "*.[jt]s", "*.[cm]js", "*.go",
                                           "*.rs",   "*.rb",     "*.java", "*.md",    "*.html"};
    return wildcard_any_matches(patterns, COUNT_OF(patterns), name, 0);
}

// Looks at the start of the file. One that cannot be read counts.
static bool file_holds_key(int fd, const char *name) {
    AUTO_BUFFER Buffer start = {0};
    ssize_t length = fd < 0 ? -1 : read(fd, buffer_reserve(&start, MAX_SEARCHED_BYTES), MAX_SEARCHED_BYTES);
    if (length < 0)
        return true;
    buffer_commit(&start, (size_t)length);
    // A library has the words that credentials start with among its constants.
    if (memchr(start.data, '\0', start.length))
        return false;
    if (is_source_code(name))
        return text_has_credential(start.data, start.length, CLEAN_PACKAGE);
    if (text_starts_with(start.data, "#!") || text_ends_with(name, ".sh"))
        return text_has_credential(start.data, start.length, CLEAN_CODE);
    return has_secret_setting(start.data) || text_has_credential(start.data, start.length, CLEAN_DATA);
}

static bool entry_holds_key(int folder, const char *name) {
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return file_holds_key(fd, name);
}

// Stops at the first key, and at the limit.
static bool holds_no_key(int parent, const char *name, size_t *entries, int depth) {
    AUTO_CLOSE int folder = tree_open(parent, name);
    AUTO_LIST StringList inner = {0};
    if (folder < 0 || depth > TREE_MAX_DEPTH || !tree_list_names(folder, &inner))
        return false;
    for (size_t i = 0; i < inner.count; i++) {
        struct stat status;
        if (++*entries > MAX_SEARCHED_ENTRIES || has_keys_name(inner.items[i]))
            return false;
        if (fstatat(folder, inner.items[i], &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISREG(status.st_mode) && entry_holds_key(folder, inner.items[i]))
            return false;
        if (S_ISDIR(status.st_mode) && !holds_no_key(folder, inner.items[i], entries, depth + 1))
            return false;
    }
    return true;
}

bool keys_may_lie_in(const char *path) {
    struct stat status;
    if (keys_lie_at(path) || lstat(path, &status) != 0)
        return true;
    if (S_ISDIR(status.st_mode))
        return !holds_no_key(AT_FDCWD, path, &(size_t){0}, 0);
    AUTO_CLOSE int fd = S_ISREG(status.st_mode) ? agent_paths_open(path, O_RDONLY, &(Error){0}) : -1;
    return file_holds_key(fd, path_name(path));
}
