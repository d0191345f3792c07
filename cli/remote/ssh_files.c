#include "cli/remote/ssh_files.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/fs/variables.h"
#include "lib/base/file.h"
#include "lib/base/openssh.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_FILES = 1000, MAX_FILE_BYTES = 16 << 20, MAX_JUMPS = 8 };

// The settings whose values are run, loaded or believed. ssh -G spells them so.
static const char *const trusted_keys[] = {
    "proxycommand",        "knownhostscommand",  "pkcs11provider",
    "securitykeyprovider", "userknownhostsfile", "globalknownhostsfile",
};

typedef struct {
    size_t files;
    bool has_suspect;  // some host's value for a trusted key names an agent's file
    StringList *hosts; // gets the words of each Host line; may be NULL
} Scan;

// ssh takes its home from the user database.
static char *expand_home(const char *value) {
    AUTO_BUFFER Buffer expanded = {0};
    for (const char *at = value; *at; at++) {
        bool is_tilde = text_starts_with(at, "~/") && (at == value || strchr(" \t\"'", at[-1]));
        bool is_token = text_starts_with(at, "%d");
        if (is_tilde || is_token)
            buffer_append_text(&expanded, caller_account_home());
        else
            buffer_append(&expanded, at, 1);
        if (is_token)
            at++;
    }
    return string_copy(buffer_text(&expanded));
}

static bool refuse(const char *what, const Error *why, Error *error) {
    return error_set(error, "will not use ssh's %s, which an agent could have written: %s; keep a copy elsewhere", what,
                     why->message);
}

static bool is_trusted_key(const char *key) {
    for (size_t i = 0; i < COUNT_OF(trusted_keys); i++)
        if (strcasecmp(key, trusted_keys[i]) == 0)
            return true;
    return false;
}

static bool scan_file(Scan *scan, const char *path, Error *error);

static bool scan_pattern(Scan *scan, const char *word, Error *error) {
    AUTO_FREE char *pattern =
        word[0] == '/' ? string_copy(word) : string_format("%s/.ssh/%s", caller_account_home(), word);
    // The pattern is judged as if it were a path, since an agent could add a file that matches it.
    if (!scan_file(scan, pattern, error))
        return false;
    AUTO(globfree) glob_t found = {0};
    if (!strpbrk(pattern, "*?[") || glob(pattern, 0, NULL, &found) != 0)
        return true;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!scan_file(scan, found.gl_pathv[i], error))
            return false;
    return true;
}

// Each word is bare, or in quotes of either kind.
static bool scan_includes(Scan *scan, const char *words, Error *error) {
    for (words += strspn(words, " \t"); *words && *words != '#'; words += strspn(words, " \t")) {
        char quote[] = {*words, '\0'};
        bool is_quoted = strchr("\"'", *words);
        if (is_quoted)
            words++;
        size_t length = strcspn(words, is_quoted ? quote : " \t");
        AUTO_FREE char *word = string_format("%.*s", (int)length, words);
        if (!scan_pattern(scan, word, error))
            return false;
        words += words[length] ? length + 1 : length;
    }
    return true;
}

static bool scan_line(Scan *scan, char *line, Error *error) {
    line[strcspn(line, "\r")] = '\0';
    line += strspn(line, " \t");
    const char *key = strsep(&line, " \t=");
    if (!line)
        return true;
    AUTO_FREE char *value = expand_home(line + strspn(line, " \t="));
    if (strcasecmp(key, "include") == 0)
        return scan_includes(scan, value, error);
    if (strcasecmp(key, "host") == 0 && scan->hosts)
        for (char *rest = value; rest;)
            list_add(scan->hosts, strsep(&rest, " \t\""));
    // `Match exec` runs its command for every host.
    if (strcasecmp(key, "match") == 0)
        return program_check_command(value, error);
    if (is_trusted_key(key) && variables_name_agents_file(value, &(Error){0}))
        scan->has_suspect = true;
    return true;
}

static bool scan_file(Scan *scan, const char *path, Error *error) {
    Error why;
    if (agent_could_write(path, &why))
        return refuse(path, &why, error);
    scan->files++;
    if (scan->files > MAX_FILES)
        return error_set(error, "ssh's configuration includes more than %d files, or includes itself", MAX_FILES);
    AUTO_BUFFER Buffer text = {0};
    // What we cannot open, ssh cannot either.
    if (!file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text, error))
        return text.length == 0;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (!scan_line(scan, lines.items[i], error))
            return false;
    return true;
}

// The usual files are scanned even beside `named`, since a wrapper of ssh may not pass -F on.
static bool scan_configuration(Scan *scan, const char *named, Error *error) {
    if (named && !scan_file(scan, named, error))
        return false;
    // An account with no home has no configuration, and no agent can make it one.
    if (access(caller_account_home(), F_OK) != 0)
        return true;
    return scan_pattern(scan, "config", error);
}

bool ssh_files_check_configuration(const char *named, Error *error) {
    return scan_configuration(&(Scan){0}, named, error);
}

bool ssh_files_list_hosts(const char *named, StringList *hosts, Error *error) {
    return scan_configuration(&(Scan){.hosts = hosts}, named, error);
}

static bool check_trusted_keys(const StringList *settings, Error *error) {
    for (size_t i = 0; i < COUNT_OF(trusted_keys); i++) {
        const char *given = variables_get(settings, trusted_keys[i]);
        AUTO_FREE char *value = expand_home(given ? given : "");
        Error why;
        if (variables_name_agents_file(value, &why))
            return refuse(trusted_keys[i], &why, error);
    }
    return true;
}

static bool check_host(const char *host, const char *user, const char *port, int jumps_left, Error *error);

// ssh reads its configuration again for each host that it jumps by.
static bool check_jumps(const char *jumps, int jumps_left, Error *error) {
    if (jumps_left == 0)
        return error_set(error, "ssh's configuration has a chain of more than %d ProxyJump hosts", MAX_JUMPS);
    AUTO_LIST StringList names = {0};
    list_split(&names, jumps, ',');
    for (size_t i = 0; i < names.count; i++) {
        Destination jump = {0};
        if (!destination_parse(names.items[i], &jump, error))
            return error_wrap(error, "ProxyJump");
        if (!check_host(jump.host, jump.user, jump.port, jumps_left - 1, error))
            return false;
    }
    return true;
}

static bool check_host(const char *host, const char *user, const char *port, int jumps_left, Error *error) {
    AUTO_LIST StringList settings = {0};
    if (!openssh_settings(program_start, host, user, port, &settings))
        return error_set(error, "your SSH configuration names a file that an agent could have written, and `ssh -G` "
                                "cannot tell whether that is for this host");
    if (!check_trusted_keys(&settings, error))
        return false;
    const char *jumps = variables_get(&settings, "proxyjump");
    return !jumps || check_jumps(jumps, jumps_left, error);
}

bool ssh_files_check(const Destination *destination, Error *error) {
    Scan scan = {0};
    if (!scan_configuration(&scan, NULL, error))
        return false;
    AUTO_FREE char *usual_hosts = string_format("%s/.ssh/known_hosts", caller_account_home());
    if (!scan.has_suspect && !variables_name_agents_file(usual_hosts, &(Error){0}))
        return true;
    return check_host(destination->host, destination->user, destination->port, MAX_JUMPS, error);
}

bool ssh_files_check_settings(const char *named, const StringList *settings, Error *error) {
    if (!check_trusted_keys(settings, error))
        return false;
    const char *jumps = variables_get(settings, "proxyjump");
    if (!jumps)
        return true;
    Scan scan = {0};
    if (!scan_configuration(&scan, named, error))
        return false;
    if (!scan.has_suspect)
        return true;
    if (named)
        return error_set(error,
                         "will not follow a ProxyJump with %s, since your SSH configuration names a file that an "
                         "agent could have written; keep a copy of that elsewhere",
                         named);
    return check_jumps(jumps, MAX_JUMPS, error);
}
