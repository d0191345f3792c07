// What makes the account's home feel like the caller's: git's settings, dotfiles, the prompt and a few stand-ins.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define INSIDE_FOLDER "helper/inside/guest/seed_files/"

enum { DOTFILES_MOST_DEPTH = 20, TERMINFO_MOST_BYTES = 32768 };

static void add_embedded(Session *session, const char *path, mode_t mode, const char *name) {
    AUTO_FREE char *source = string_format(INSIDE_FOLDER "%s", name);
    seed_files_add_text(&session->launch.seed_files, path, mode, embedded_find(source)->text);
}

// `git add -A` would stop at a file that it cannot read.
static void ignore_hidden_files(const Session *session, Buffer *ignores) {
    const StringList *hidden = &session->masks.found.paths[MASK_HIDE];
    const char *tree = session->place.worktree ? session->place.worktree : session->place.project;
    for (size_t i = 0; tree[0] && i < hidden->count; i++) {
        const char *name = path_below(hidden->items[i], tree);
        if (!name || strpbrk(name, "\r\n"))
            continue;
        for (buffer_append_text(ignores, "\n/"); *name; name++)
            text_append(ignores, "%s%c", strchr("\\*?[ ", *name) ? "\\" : "", *name);
    }
}

// They stand in for the system's settings, so the account's and the repository's own still win.
static void add_git_settings(Session *session) {
    SeedFiles *seed_files = &session->launch.seed_files;
    AUTO_BUFFER Buffer settings = {0};
    AUTO_BUFFER Buffer ignores = {0};
    char host[256] = "";
    const char *user = getenv("USER"), *project = session->place.project;
    // With no name at all git refuses to commit, and an agent then makes one up.
    if (user && user[0] && !getenv("EMAIL") && gethostname(host, sizeof host - 1) == 0) {
        AUTO_FREE char *address = string_format("%s@%s", user, host);
        git_config_append(&settings, "user.name", user);
        git_config_append(&settings, "user.email", address);
    }
    git_config_append(&settings, "include.path", "/etc/gitconfig");
    git_config_append(&settings, "safe.directory", "*");
    AUTO_FREE char *repository = project[0] ? git_folder_of(project) : NULL;
    git_read_user_config(repository, session_resolve, session, &settings, &ignores);
    ignore_hidden_files(session, &ignores);
    if (ignores.length) {
        seed_files_add(seed_files, "@/gitignore", 0644, &ignores);
        git_config_append(&settings, "core.excludesfile", SEED_FILES_ROOT_MARK "/" SEED_FILES_FOLDER "/gitignore");
    }
    seed_files_add(seed_files, "@/gitconfig", 0644, &settings);
    variables_set(&seed_files->variables, "GIT_CONFIG_SYSTEM", "@/gitconfig");
}

static bool add_dotfiles(Session *session, const char *source, const char *copy, int depth, size_t *room,
                         Error *error) {
    SeedFiles *seed_files = &session->launch.seed_files;
    AUTO_FREE char *real = session_resolve(source, session);
    struct stat status;
    if (!real || stat(real, &status) != 0) {
        output_notice("%s is left out: it is a link that leads nowhere, or through one that an agent could make",
                      source);
        return true;
    }
    AUTO_BUFFER Buffer contents = {0};
    *room -= *room ? 1 : 0;
    if (depth > DOTFILES_MOST_DEPTH || seed_files->count >= SEED_FILES_MAX_FILES || *room == 0 ||
        (S_ISREG(status.st_mode) && (size_t)status.st_size >= *room))
        return error_set(error,
                         "%s brings your dotfiles over the limit of %d files, 2M or %d folders deep; share it "
                         "with files.read instead",
                         source, SEED_FILES_MAX_FILES, DOTFILES_MOST_DEPTH);
    if (S_ISREG(status.st_mode)) {
        if (!file_read(AT_FDCWD, real, *room, &contents, error))
            return false;
        *room -= contents.length;
        seed_files_add(seed_files, copy, (status.st_mode & 0777) | S_IRUSR | S_IWUSR, &contents);
    }
    AUTO_FOLDER DIR *listing = S_ISDIR(status.st_mode) ? opendir(real) : NULL;
    for (const char *name = NULL; (name = folder_next(listing));) {
        AUTO_FREE char *from = string_format("%s/%s", real, name), *to = string_format("%s/%s", copy, name);
        if (strcmp(name, ".git") != 0 && !add_dotfiles(session, from, to, depth + 1, room, error))
            return false;
    }
    return true;
}

// Each reads the account's own start-up files, and then marks the prompt that they set.
static void add_prompt(Session *session) {
    static const char *const shells[][2] = {{"bash", "@/bashrc"}, {"zsh", "@/.zshenv"}, {"fish", "@/prompt.fish"}};
    Launch *launch = &session->launch;
    const char *project = session->place.project;
    AUTO_FREE char *label = string_copy(path_name(project_label(project)));
    // Shells expand a prompt, each in its own way.
    for (char *at = label; *at; at++)
        if (!(*at & 0x80) && (*at < '0' || *at > '9') && ((*at | ' ') < 'a' || (*at | ' ') > 'z') &&
            !strchr("._-", *at))
            *at = '_';
    AUTO_FREE char *escaped = text_escape(label);
    AUTO_FREE char *mark = string_format("(sandvault:%s) ", strchr(escaped, '\\') ? "project" : escaped);
    variables_set(&launch->seed_files.variables, "SANDVAULT_PROMPT", mark);
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (strcmp(path_name(launch->command.items[0]), shells[i][0]) == 0)
            add_embedded(session, shells[i][1], 0644, path_name(shells[i][1]) + (i == 1));
    add_embedded(session, "@/shell", 0644, "shell.sh");
    list_split(&launch->entry, "/bin/sh:-c:. \"$AGENT_ROOT/" SEED_FILES_FOLDER "/shell\":sh", ':');
}

// Newer terminals bring their own description, which the system lacks. macOS files it under a letter's code.
static void add_terminal_description(Session *session) {
    const char *name = getenv("TERM"), *named = getenv("TERMINFO");
    AUTO_FREE char *folder = named ? string_copy(named) : string_format("%s/.terminfo", caller_home());
    for (int by_code = 0; by_code < 2 && name && name[0] && !strchr(name, '/'); by_code++) {
        AUTO_FREE char *entry =
            by_code ? string_format("%02x/%s", name[0], name) : string_format("%c/%s", name[0], name);
        AUTO_FREE char *path = string_format("%s/%s", folder, entry), *real = session_resolve(path, session);
        AUTO_FREE char *copy = string_format("~/.terminfo/%s", entry);
        AUTO_BUFFER Buffer description = {0};
        if (real && file_read(AT_FDCWD, real, TERMINFO_MOST_BYTES, &description, &(Error){0}))
            seed_files_add(&session->launch.seed_files, copy, 0644, &description);
    }
}

static void add_stand_ins(Session *session) {
    static const char *const browsers[] = {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"};
    Launch *launch = &session->launch;
    add_embedded(session, "@/bin/" LAYOUT_OPENER, 0755, "open.sh");
    variables_set(&launch->seed_files.variables, "BROWSER", "@/bin/" LAYOUT_OPENER);
    for (size_t i = 0; i < COUNT_OF(browsers) && !session->loaded.policy.nesting.number; i++) {
        AUTO_FREE char *real = string_format("/usr/bin/%s", browsers[i]),
                       *path = string_format("@/bin/%s", browsers[i]);
        if (access(real, X_OK) == 0)
            add_embedded(session, path, 0755, "chromium.sh");
    }
}

bool session_seed_home(Session *session, Error *error) {
    add_git_settings(session);
    add_stand_ins(session);
    add_terminal_description(session);
    // Beside a read-only node, `npm install --global` could only fail.
    if (session->for_person)
        variables_set(&session->launch.seed_files.variables, "NPM_CONFIG_PREFIX", "~/.local");
    if (session->is_shell)
        add_prompt(session);
    AUTO_FREE char *dotfiles = string_format("%s/home", caller_config_folder());
    size_t room = SEED_FILES_MAX_BYTES;
    return access(dotfiles, F_OK) != 0 || add_dotfiles(session, dotfiles, "~", 0, &room, error);
}
