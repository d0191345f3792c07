#include "cli/ssh/known_hosts.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/ssh/libssh.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { KNOWN_HOSTS_MAX_BYTES = 256 << 20 };

static bool pattern_matches(const char *pattern, const char *key, const char *name) {
    AUTO_FREE char *line = string_format("%s %s", pattern, key);
    struct ssh_knownhosts_entry *entry = NULL;
    bool matches = ssh_known_hosts_parse_line(name, line, &entry) == SSH_OK;
    if (matches)
        ssh_knownhosts_entry_free(entry);
    return matches;
}

static bool is_for(const char *hosts, const char *key, const char *name) {
    AUTO_LIST StringList patterns = {0};
    list_split(&patterns, hosts, ',');
    bool included = false, excluded = false;
    for (size_t i = 0; i < patterns.count; i++) {
        bool is_negated = patterns.items[i][0] == '!';
        *(is_negated ? &excluded : &included) |= pattern_matches(patterns.items[i] + is_negated, key, name);
    }
    return included && !excluded;
}

static void read_line(KnownHosts *known, const char *host, char *line) {
    for (char *at = line; (at = strpbrk(at, "\t\r"));)
        *at = ' ';
    AUTO_LIST StringList words = {0};
    list_split(&words, line + text_mark_length(line), ' ');
    size_t is_revoked = words.count && strcmp(words.items[0], "@revoked") == 0;
    if (words.count < 3 + is_revoked || (!is_revoked && strchr("#@", words.items[0][0])))
        return;
    AUTO_FREE char *key = string_format("%s %s", words.items[1 + is_revoked], words.items[2 + is_revoked]);
    if (is_revoked)
        list_add(&known->revoked, key);
    else if (is_for(words.items[0], key, known->name))
        list_add(&known->keys, key);
    else if (known->name[0] == '[' && is_for(words.items[0], key, host))
        list_add(&known->portless, key);
}

void known_hosts_read(KnownHosts *known, const char *host, const char *port) {
    AUTO_FREE char *lower = string_copy(host);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    known->name = strcmp(port, "22") == 0 ? string_copy(lower) : string_format("[%s]:%s", lower, port);
    for (size_t i = 0; i < known->files.count; i++) {
        AUTO_BUFFER Buffer text = {0};
        file_read(AT_FDCWD, known->files.items[i], KNOWN_HOSTS_MAX_BYTES, &text, &(Error){0});
        for (char *rest = text.length ? text.data : NULL; rest;)
            read_line(known, lower, strsep(&rest, "\n"));
    }
}

bool known_hosts_has_kind(const KnownHosts *known, const char *algorithm) {
    AUTO_FREE char *type = string_format("%s ", text_starts_with(algorithm, "rsa-") ? "ssh-rsa" : algorithm);
    const StringList *keys = known->keys.count ? &known->keys : &known->portless;
    for (size_t i = 0; i < keys->count; i++)
        if (text_starts_with(keys->items[i], type))
            return true;
    return false;
}

bool known_hosts_add(const KnownHosts *known, const char *key, Error *error) {
    const char *path = known->files.count ? known->files.items[0] : "";
    AUTO_FREE char *folder = string_copy(path);
    if (path_go_up(folder))
        mkdir(folder, 0700);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    char last = '\n';
    (void)!pread(fd, &last, 1, fd < 0 ? 0 : lseek(fd, 0, SEEK_END) - 1);
    AUTO_FREE char *line = string_format("%s%s %s\n", last == '\n' ? "" : "\n", known->name, key);
    return (fd >= 0 && descriptor_write_all(fd, line, strlen(line))) ||
           error_errno(error, "cannot record its host key in %s", path);
}

void known_hosts_free(KnownHosts *known) {
    list_free(&known->files);
    memory_release(&known->name);
    list_free(&known->keys);
    list_free(&known->portless);
    list_free(&known->revoked);
}
