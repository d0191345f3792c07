// The seed files that make the account's home feel like the caller's: the prompt, the terminal's description and an
// opener. In a seed file's path, "~" is the account's home and "@" is the session's own folder of seed files.
#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/project/logouts.h"
#include "cli/session/steps.h"
#include "lib/base/embedded.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_TERMINFO_BYTES = 32768 };

void session_seed_embedded(Session *session, const char *path, mode_t mode, const char *name) {
    AUTO_FREE char *source = string_format(SEED_SOURCES "%s", name);
    seed_files_add_text(&session->launch.seed_files, path, mode, embedded_find(source)->text);
}

// Shells expand a prompt, each in its own way, so it gets none of the project name's punctuation.
static char *prompt_mark(const char *project) {
    AUTO_FREE char *label = string_copy(path_name(project_label(project)));
    for (char *at = label; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool is_plain = byte >= 0x80 || isalnum(byte) || strchr("._-", byte);
        if (!is_plain)
            *at = '_';
    }
    AUTO_FREE char *escaped = text_escape(label);
    bool needs_escaping = strchr(escaped, '\\');
    return string_format("(sandvault:%s) ", needs_escaping ? "project" : escaped);
}

// Each shell's file reads the account's own start-up files, and then marks the prompt that they set.
static void add_prompt(Session *session) {
    static const struct {
        const char *name, *path, *embedded;
    } shells[] = {
        {"bash", "@/bashrc", "bashrc"},
        {"zsh", "@/.zshenv", "zshenv"},
        {"fish", "@/prompt.fish", "prompt.fish"},
    };
    Launch *launch = &session->launch;
    AUTO_FREE char *mark = prompt_mark(session->place.project);
    variables_set(&launch->seed_files.variables, "SANDVAULT_PROMPT", mark);
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (strcmp(path_name(launch->command.items[0]), shells[i].name) == 0)
            session_seed_embedded(session, shells[i].path, 0644, shells[i].embedded);
    // This script starts the shell so that it reads that file.
    session_seed_embedded(session, "@/shell", 0644, "shell.sh");
    list_add(&launch->entry, "/bin/sh");
    list_add(&launch->entry, "-c");
    list_add(&launch->entry, ". \"$AGENT_ROOT/" SEED_FILES_FOLDER "/shell\"");
    list_add(&launch->entry, "sh");
}

static void add_terminfo_entry(Session *session, const char *folder, const char *entry) {
    AUTO_FREE char *path = string_format("%s/%s", folder, entry);
    AUTO_BUFFER Buffer description = {0};
    if (path[0] != '/' || !agent_paths_read(path, MAX_TERMINFO_BYTES, &description, &(Error){0}))
        return;
    AUTO_FREE char *copy = string_format("~/.terminfo/%s", entry);
    seed_files_add(&session->launch.seed_files, copy, 0644, &description);
}

// Newer terminals bring their own description, which the system lacks.
static void add_terminal_description(Session *session) {
    const char *name = getenv("TERM");
    if (!name || !name[0] || strchr(name, '/'))
        return;
    const char *named = getenv("TERMINFO");
    AUTO_FREE char *folder = named ? string_copy(named) : string_format("%s/.terminfo", caller_home());
    // It is filed under its first letter, or on macOS under that letter's code.
    AUTO_FREE char *by_letter = string_format("%c/%s", name[0], name);
    AUTO_FREE char *by_code = string_format("%02x/%s", name[0], name);
    add_terminfo_entry(session, folder, by_letter);
    add_terminfo_entry(session, folder, by_code);
}

// A program that opens a page asks the person instead.
static void add_opener(Session *session) {
    session_seed_embedded(session, "@/bin/" LAYOUT_OPENER, 0755, "open.sh");
    variables_set(&session->launch.seed_files.variables, "BROWSER", "@/bin/" LAYOUT_OPENER);
}

// The first session after `sandvault logout` starts by way of sandvault-enter, which puts the project's own login back.
static void add_login_restorer(Session *session) {
    AUTO_FREE char *logouts =
        session->plan.ephemeral || session->launch.is_tool ? NULL : logouts_read(&session->project);
    if (!logouts)
        return;
    StringList entry = {0};
    list_add(&entry, LAYOUT_PROGRAMS "/sandvault-enter");
    list_add(&entry, logouts);
    list_add(&entry, "restore");
    list_extend(&entry, &session->launch.entry);
    list_free(&session->launch.entry);
    session->launch.entry = entry;
    session->restores_logins = true;
}

bool session_clear_logouts(Session *session, Error *error) {
    if (session->restores_logins)
        logouts_clear(&session->project);
    return true;
}

bool session_seed_home(Session *session, Error *error) {
    add_opener(session);
    add_terminal_description(session);
    if (session->is_shell)
        add_prompt(session);
    add_login_restorer(session);
    return true;
}
