#include "cli/git_bridge/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#include "cli/git_bridge/child.h"
#include "cli/remote/ssh_files.h"
#include "lib/base/openssh.h"

// Whatever the caller's configuration says, the server gets no terminal, no agent and no forwarded port, and nothing
// runs here or there but the one service.
#define FORCED_OPTIONS                                                                                                 \
    "-T -a -x -oClearAllForwardings=yes -oPermitLocalCommand=no -oRemoteCommand=none -oSendEnv=GIT_PROTOCOL"

// The options of ssh that take no value, and so may stand before another in the same word.
#define SSH_FLAGS "1246AaCfGgKkMNnPqsTtVvXxYy"

// In git's own order. `command` gets a line for the shell, or NULL if ssh is only a program's name.
static bool find_ssh_command(const GitCall *call, const char **command, Error *error) {
    *command = getenv("GIT_SSH_COMMAND");
    if (*command && **command)
        return true;
    *command = git_call_setting(call, "core.sshcommand");
    return !*command || git_call_check_settings(call, error);
}

static bool add_ssh_command(const GitCall *call, StringList *words, Error *error) {
    const char *command = NULL;
    if (!find_ssh_command(call, &command, error))
        return false;
    if (command)
        return child_add_shell_command(words, command, error);
    const char *program = getenv("GIT_SSH");
    list_add(words, program && program[0] ? program : "ssh");
    return true;
}

// The value of the last -F, or NULL.
static const char *find_file_option(char *const *words) {
    const char *value = NULL;
    for (; *words; words++) {
        if (**words != '-')
            continue;
        const char *option = *words + 1 + strspn(*words + 1, SSH_FLAGS);
        if (*option == 'F')
            value = option[1] ? option + 1 : words[1];
    }
    return value;
}

// `file` gets the configuration that the caller's command names with -F, and stays NULL if there is none.
static bool find_named_configuration(const GitCall *call, char **file, Error *error) {
    const char *command = NULL;
    if (!find_ssh_command(call, &command, error))
        return false;
    if (!command || !strchr(command, 'F'))
        return true;
    wordexp_t words = {0};
    if (wordexp(command, &words, WRDE_NOCMD) != 0) {
        if (!strstr(command, "-F"))
            return true;
        return error_set(error, "cannot tell which file follows -F in your SSH command; write it as plain words");
    }
    const char *value = words.we_wordc > 0 ? find_file_option(words.we_wordv) : NULL;
    // ssh starts in the root folder.
    if (value && strcmp(value, "none") != 0 && strcmp(value, "/dev/null") != 0)
        *file = string_format("%s%s", value[0] == '/' ? "" : "/", value);
    wordfree(&words);
    return true;
}

static void add_destination(const GitRemote *remote, StringList *words) {
    if (remote->port != ANY_PORT) {
        list_add(words, "-p");
        list_adopt(words, string_format("%u", remote->port));
    }
    list_adopt(words, string_format("%s%s%s", remote->user, remote->user[0] ? "@" : "", remote->host));
}

bool git_remote_ssh_words(const GitCall *call, const GitRemote *listed, GitService service, StringList *words,
                          Error *error) {
    if (!add_ssh_command(call, words, error))
        return false;
    list_split(words, FORCED_OPTIONS, ' ');
    add_destination(listed, words);
    // Each is spelt as its own client does, since a code host parses the line itself.
    const GitServiceName *name = &git_service_names[service];
    if (name->operation)
        list_adopt(words, string_format("%s %s %s", name->program, listed->path, name->operation));
    else
        list_adopt(words, string_format("%s '%s'", name->program, listed->path));
    return true;
}

// Adds what the caller's own command prints for -G. Even that runs the programs of `Match exec`.
static bool ask_for_settings(const GitCall *call, const char *file, const GitRemote *remote, StringList *settings,
                             Error *error) {
    if (!ssh_files_check_configuration(file, error))
        return false;
    AUTO_LIST StringList words = {0};
    if (!add_ssh_command(call, &words, error))
        return false;
    list_add(&words, "-G");
    add_destination(remote, &words);
    AUTO_CAPTURED Captured printed = {0};
    if (!child_capture(call, &words, NULL, &printed, error))
        return false;
    if (printed.status == 0)
        openssh_parse_settings(buffer_text(&printed.output), settings);
    return true;
}

static const char *setting_or_empty(const StringList *settings, const char *key) {
    const char *value = variables_get(settings, key);
    return value ? value : "";
}

static bool resolve(const StringList *settings, const GitRemote *remote, GitRemote *resolved, Error *error) {
    const char *host = setting_or_empty(settings, "hostname");
    if (!host[0] || !git_remote_from_parts(host, setting_or_empty(settings, "port"), remote->path, resolved))
        return error_set(error, "`ssh -G %s` does not tell which host that is; try it outside", remote->host);
    snprintf(resolved->user, sizeof resolved->user, "%s", setting_or_empty(settings, "user"));
    return true;
}

// ssh is asked only about a name that the caller's configuration spells out, and without git's user or port. Any other
// text of the agent's would reach the commands of `Match exec`, and the name server.
static bool follow_alias(const GitCall *call, const GitRemote *asked, GitRemote *meant, Error *error) {
    *meant = *asked;
    AUTO_FREE char *file = NULL;
    if (!find_named_configuration(call, &file, error))
        return false;
    AUTO_LIST StringList aliases = {0};
    if (!ssh_files_list_hosts(file, &aliases, error))
        return false;
    if (!list_contains(&aliases, asked->host))
        return true;
    GitRemote alias = {.path = "/"};
    memcpy(alias.host, asked->host, sizeof alias.host);
    AUTO_LIST StringList settings = {0};
    if (!ask_for_settings(call, file, &alias, &settings, error))
        return false;
    GitRemote resolved = {0};
    if (!resolve(&settings, &alias, &resolved, error))
        return false;
    memcpy(meant->host, resolved.host, sizeof meant->host);
    if (!asked->user[0])
        memcpy(meant->user, resolved.user, sizeof meant->user);
    if (asked->port == ANY_PORT)
        meant->port = resolved.port;
    return true;
}

// Whether the entry at `index` has the path that was asked for.
static bool try_entry(const GitCall *call, size_t index, const GitRemote *asked, RemoteMatch *match) {
    match->entry = call->remotes.items[index];
    if (!git_remote_parse(match->entry, &match->listed, &(Error){0}))
        return false;
    return git_remote_same_path(&match->listed, asked);
}

static bool resolve_entry(const GitCall *call, RemoteMatch *match, Error *error) {
    AUTO_FREE char *file = NULL;
    if (!find_named_configuration(call, &file, error))
        return false;
    AUTO_LIST StringList settings = {0};
    if (!ask_for_settings(call, file, &match->listed, &settings, error))
        return false;
    if (!ssh_files_check_settings(file, &settings, error))
        return false;
    return resolve(&settings, &match->listed, &match->resolved, error);
}

// On a plain server "app", "/app" and "app.git" may be three repositories, so an entry with the very path comes first.
static bool find_by_name(const GitCall *call, const GitRemote *asked, RemoteMatch *match) {
    bool is_found = false;
    for (size_t i = 0; i < call->remotes.count; i++) {
        RemoteMatch candidate;
        if (!try_entry(call, i, asked, &candidate) || !git_remote_same_login(&candidate.listed, asked))
            continue;
        if (!is_found || strcmp(candidate.listed.path, asked->path) == 0)
            *match = candidate;
        is_found = true;
    }
    return is_found;
}

bool git_remote_match(const GitCall *call, const GitRemote *asked, RemoteMatch *match, Error *error) {
    if (find_by_name(call, asked, match))
        return resolve_entry(call, match, error);
    for (size_t i = 0; i < call->remotes.count; i++) {
        if (!try_entry(call, i, asked, match))
            continue;
        GitRemote meant;
        if (!resolve_entry(call, match, error))
            return false;
        if (!follow_alias(call, asked, &meant, error))
            return false;
        if (git_remote_same_login(&match->resolved, &meant))
            return true;
    }
    error_set(error, "it is not in git.remotes");
    error->code = GIT_NOT_LISTED;
    return false;
}
