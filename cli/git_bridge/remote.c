#include "cli/git_bridge/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/git_bridge/child.h"
#include "cli/remote/ssh_files.h"
#include "lib/base/text.h"

// Whatever the caller's configuration says, the server gets no terminal, no agent and no forwarded port, and nothing
// runs here or there but the one service.
#define FORCED_OPTIONS                                                                                                 \
    "-T -a -x -oClearAllForwardings=yes -oPermitLocalCommand=no -oRemoteCommand=none -oSendEnv=GIT_PROTOCOL"

// In git's own order.
static bool add_ssh_command(const GitCall *call, StringList *words, Error *error) {
    const char *by_variable = getenv("GIT_SSH_COMMAND");
    if (by_variable && by_variable[0])
        return child_add_shell_command(words, by_variable, error);
    const char *by_setting = git_call_setting(call, "core.sshcommand");
    if (by_setting && !git_call_check_settings(call, error))
        return false;
    if (by_setting)
        return child_add_shell_command(words, by_setting, error);
    const char *program = getenv("GIT_SSH");
    list_add(words, program && program[0] ? program : "ssh");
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

// `ssh -G` prints a line "KEY VALUE" for each setting. "" if there is none.
static const char *find_printed(const StringList *lines, const char *key) {
    for (size_t i = 0; i < lines->count; i++)
        if (text_starts_with(lines->items[i], key) && lines->items[i][strlen(key)] == ' ')
            return lines->items[i] + strlen(key) + 1;
    return "";
}

static bool resolve(const GitCall *call, const GitRemote *remote, GitRemote *resolved, Error *error) {
    AUTO_LIST StringList words = {0};
    if (!add_ssh_command(call, &words, error))
        return false;
    list_add(&words, "-G");
    add_destination(remote, &words);
    AUTO_CAPTURED Captured printed = {0};
    if (!child_capture(call, &words, NULL, &printed, error))
        return false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&printed.output), '\n');
    const char *host = find_printed(&lines, "hostname");
    if (printed.status != 0 || !git_remote_from_parts(host, find_printed(&lines, "port"), remote->path, resolved))
        return error_set(error, "`ssh -G %s` does not tell which host that is; try it outside", remote->host);
    snprintf(resolved->user, sizeof resolved->user, "%s", find_printed(&lines, "user"));
    return true;
}

// ssh is asked only about a name that the caller's configuration spells out, and without git's user or port. Any other
// text of the agent's would reach the commands of `Match exec`, and the name server.
static bool follow_alias(const GitCall *call, const GitRemote *asked, GitRemote *meant, Error *error) {
    *meant = *asked;
    AUTO_LIST StringList aliases = {0};
    if (!ssh_files_list_hosts(&aliases, error))
        return false;
    if (!list_contains(&aliases, asked->host))
        return true;
    GitRemote alias = {.path = "/"};
    memcpy(alias.host, asked->host, sizeof alias.host);
    GitRemote resolved = {0};
    if (!resolve(call, &alias, &resolved, error))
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
    const GitRemote *listed = &match->listed;
    Destination destination = {0};
    snprintf(destination.host, sizeof destination.host, "%s", listed->host);
    snprintf(destination.user, sizeof destination.user, "%s", listed->user);
    if (listed->port != ANY_PORT)
        snprintf(destination.port, sizeof destination.port, "%u", listed->port);
    if (!ssh_files_check(&destination, error))
        return false;
    return resolve(call, listed, &match->resolved, error);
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
