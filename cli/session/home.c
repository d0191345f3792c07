// The seed files that make the account's home feel like the caller's: git's settings, dotfiles, the prompt and a few
// stand-ins. In a seed file's path, "~" is the account's home and "@" is the session's own folder of seed files.
#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define EMBEDDED_FOLDER "helper/inside/guest/seed_files/"

enum { MAX_DOTFILE_DEPTH = 20, MAX_TERMINFO_BYTES = 32768 };

void session_seed_embedded(Session *session, const char *path, mode_t mode, const char *name) {
    AUTO_FREE char *source = string_format(EMBEDDED_FOLDER "%s", name);
    seed_files_add_text(&session->launch.seed_files, path, mode, embedded_find(source)->text);
}

// A gitignore pattern that matches this one path.
static void append_exact_pattern(Buffer *ignores, const char *path) {
    buffer_append_text(ignores, "\n/");
    for (const char *at = path; *at; at++) {
        if (strchr("\\*?[ ", *at))
            buffer_append_text(ignores, "\\");
        buffer_append(ignores, at, 1);
    }
}

// `git add -A` would stop at a file that it cannot read.
static void ignore_hidden_files(const Session *session, Buffer *ignores) {
    const StringList *hidden = &session->masks.found.paths[MASK_HIDE];
    const char *tree = session_work_tree(session);
    if (!tree[0])
        return;
    for (size_t i = 0; i < hidden->count; i++) {
        const char *name = path_below(hidden->items[i], tree);
        if (name && !strpbrk(name, "\r\n"))
            append_exact_pattern(ignores, name);
    }
}

// With no name at all git refuses to commit, and an agent then makes one up.
static void add_default_identity(Buffer *settings) {
    const char *user = getenv("USER");
    if (!user || !user[0] || getenv("EMAIL"))
        return;
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) != 0)
        return;
    AUTO_FREE char *address = string_format("%s@%s", user, host);
    git_config_append(settings, "user.name", user);
    git_config_append(settings, "user.email", address);
}

// They stand in for the system's settings, so the account's and the repository's own still win.
static void add_git_settings(Session *session) {
    SeedFiles *seed_files = &session->launch.seed_files;
    AUTO_BUFFER Buffer settings = {0};
    AUTO_BUFFER Buffer ignores = {0};
    add_default_identity(&settings);
    git_config_append(&settings, "include.path", "/etc/gitconfig");
    git_config_append(&settings, "safe.directory", "*");
    const char *project = session->place.project;
    AUTO_FREE char *repository = project[0] ? git_folder_of(project) : NULL;
    git_read_user_config(repository, &settings, &ignores);
    ignore_hidden_files(session, &ignores);
    if (ignores.length) {
        seed_files_add(seed_files, "@/gitignore", 0644, &ignores);
        git_config_append(&settings, "core.excludesfile", SEED_FILES_ROOT_MARK "/" SEED_FILES_FOLDER "/gitignore");
    }
    seed_files_add(seed_files, "@/gitconfig", 0644, &settings);
    variables_set(&seed_files->variables, "GIT_CONFIG_SYSTEM", "@/gitconfig");
}

typedef struct {
    Session *session;
    size_t room; // the bytes that may still be added
} Dotfiles;

// The real path and the status of what `source` leads to, or NULL.
static char *resolve_dotfile(const char *source, struct stat *status, Error *error) {
    AUTO_FREE char *real = agent_paths_resolve(source, error);
    if (!real)
        return NULL;
    if (lstat(real, status) != 0) {
        error_errno(error, "it is a link that leads nowhere");
        return NULL;
    }
    return TAKE(real);
}

static bool dotfile_fits(const Dotfiles *dotfiles, const struct stat *status, int depth) {
    if (depth > MAX_DOTFILE_DEPTH || dotfiles->session->launch.seed_files.count >= SEED_FILES_MAX_FILES)
        return false;
    size_t size = S_ISREG(status->st_mode) ? (size_t)status->st_size : 0;
    return size < dotfiles->room;
}

// Adds the file or the folder at `source`, as the seed file or files at `copy`.
static bool add_dotfiles(Dotfiles *dotfiles, const char *source, const char *copy, int depth, Error *error) {
    struct stat status;
    Error why;
    AUTO_FREE char *real = resolve_dotfile(source, &status, &why);
    if (!real) {
        output_notice("%s is left out: %s", source, why.message);
        return true;
    }
    // Every entry costs a byte, so that a walk through links to empty folders comes to an end too.
    if (dotfiles->room > 0)
        dotfiles->room--;
    if (!dotfile_fits(dotfiles, &status, depth))
        return error_set(error,
                         "%s brings your dotfiles over the limit of %d files, 2M or %d folders deep; share it "
                         "with files.read instead",
                         source, SEED_FILES_MAX_FILES, MAX_DOTFILE_DEPTH);
    if (S_ISREG(status.st_mode)) {
        AUTO_BUFFER Buffer contents = {0};
        if (!agent_paths_read(real, dotfiles->room, &contents, error))
            return false;
        dotfiles->room -= contents.length;
        mode_t mode = (status.st_mode & 0777) | S_IRUSR | S_IWUSR;
        seed_files_add(&dotfiles->session->launch.seed_files, copy, mode, &contents);
    }
    if (!S_ISDIR(status.st_mode))
        return true;
    AUTO_FOLDER DIR *listing = opendir(real);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        if (strcmp(name, ".git") == 0)
            continue;
        AUTO_FREE char *from = string_format("%s/%s", real, name);
        AUTO_FREE char *to = string_format("%s/%s", copy, name);
        if (!add_dotfiles(dotfiles, from, to, depth + 1, error))
            return false;
    }
    return true;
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

bool session_seed_home(Session *session, Error *error) {
    add_git_settings(session);
    add_opener(session);
    add_terminal_description(session);
    // Beside a read-only node, `npm install --global` could only fail.
    if (session->for_person)
        variables_set(&session->launch.seed_files.variables, "NPM_CONFIG_PREFIX", "~/.local");
    if (session->is_shell)
        add_prompt(session);
    AUTO_FREE char *folder = string_format("%s/home", caller_config_path());
    if (access(folder, F_OK) != 0)
        return true;
    Dotfiles dotfiles = {.session = session, .room = SEED_FILES_MAX_BYTES};
    return add_dotfiles(&dotfiles, folder, "~", 0, error);
}
