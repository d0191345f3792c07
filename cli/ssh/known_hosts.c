#include "cli/ssh/known_hosts.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/ssh/libssh.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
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
    bool included = false;
    for (size_t i = 0; i < patterns.count; i++) {
        bool is_negated = patterns.items[i][0] == '!';
        if (!pattern_matches(patterns.items[i] + is_negated, key, name))
            continue;
        if (is_negated)
            return false;
        included = true;
    }
    return included;
}

// "HOSTS TYPE KEY", or "@revoked HOSTS TYPE KEY". Any other line says nothing.
static void read_line(KnownHosts *known, const char *host, char *line) {
    for (char *at = line; *at; at++)
        if (*at == '\t' || *at == '\r')
            *at = ' ';
    AUTO_LIST StringList words = {0};
    list_split(&words, line, ' ');
    if (words.count >= 4 && strcmp(words.items[0], "@revoked") == 0)
        list_adopt(&known->revoked, string_format("%s %s", words.items[2], words.items[3]));
    if (words.count < 3 || strchr("#@", words.items[0][0]))
        return;
    AUTO_FREE char *key = string_format("%s %s", words.items[1], words.items[2]);
    if (is_for(words.items[0], key, known->name))
        list_add(&known->keys, key);
    else if (known->name[0] == '[' && is_for(words.items[0], key, host))
        list_add(&known->portless, key);
}

// Each line is decoded by itself, and a NUL ends a line too, so that damage hides no key but its own.
static void read_lines(KnownHosts *known, const char *host, const Buffer *bytes) {
    size_t at = 0;
    while (at < bytes->length) {
        size_t length = strcspn(bytes->data + at, "\n");
        AUTO_BUFFER Buffer line = {0};
        if (encoding_decode(bytes->data + at, length, &line, &(Error){0}))
            read_line(known, host, line.data);
        at += length + 1;
    }
}

// A failure is no reason to drop what was read before it: a key that is missed makes a changed key look unknown.
static void read_file(KnownHosts *known, const char *host, const char *path) {
    AUTO_BUFFER Buffer bytes = {0};
    file_read(AT_FDCWD, path, KNOWN_HOSTS_MAX_BYTES, &bytes, &(Error){0});
    read_lines(known, host, &bytes);
    if (strlen(buffer_text(&bytes)) == bytes.length)
        return;
    // A file with a NUL in it may be UTF-16. It is read both ways, since ssh and known_hosts_add append UTF-8 to it.
    AUTO_BUFFER Buffer text = {0};
    encoding_decode(bytes.data, bytes.length, &text, &(Error){0});
    read_lines(known, host, &text);
}

void known_hosts_read(KnownHosts *known, const char *host, const char *port) {
    AUTO_FREE char *lower = string_copy(host);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    known->name = strcmp(port, "22") == 0 ? string_copy(lower) : string_format("[%s]:%s", lower, port);
    for (size_t i = 0; i < known->files.count; i++)
        read_file(known, lower, known->files.items[i]);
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
    if (fd < 0)
        return error_errno(error, "cannot record its host key in %s", path);
    // For an empty file the read fails, and no newline is added.
    char last = '\n';
    (void)!pread(fd, &last, 1, lseek(fd, 0, SEEK_END) - 1);
    AUTO_FREE char *line = string_format("%s%s %s\n", last == '\n' ? "" : "\n", known->name, key);
    if (!descriptor_write_all(fd, line, strlen(line)))
        return error_errno(error, "cannot record its host key in %s", path);
    return true;
}

void known_hosts_free(KnownHosts *known) {
    list_free(&known->files);
    memory_release(&known->name);
    list_free(&known->keys);
    list_free(&known->portless);
    list_free(&known->revoked);
}
