// Small files of the caller's that are copied in at every start: their dotfiles folder, and what git's settings name.
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/redact/prose.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"

enum { MAX_DOTFILE_DEPTH = 20, MAX_CLEAN_COPY_BYTES = 512 << 10 };

typedef struct {
    Session *session;
    size_t room; // the bytes that may still be added
    bool cleans; // takes every credential out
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

static bool add_file(Dotfiles *dotfiles, const char *real, const struct stat *status, const char *copy, Error *error) {
    Session *session = dotfiles->session;
    AUTO_BUFFER Buffer contents = {0};
    DotfileKind kind = DOTFILE_AS_IT_IS;
    if (!dotfiles->cleans)
        kind = carry_judge_dotfile(&session->carry, copy + strlen("~/"), real, status, &contents);
    if (kind == DOTFILE_CREDENTIAL && !session_is_quiet(session))
        output_notice("%s is left out of your dotfiles, since it holds an agent's login", real);
    if (kind == DOTFILE_CREDENTIAL || (kind == DOTFILE_FILTERED && contents.length == 0))
        return true;
    if (kind == DOTFILE_AS_IT_IS && !agent_paths_read(real, dotfiles->room, &contents, error))
        return false;
    dotfiles->room -= contents.length < dotfiles->room ? contents.length : dotfiles->room;
    AUTO_BUFFER Buffer clean = {0};
    if (dotfiles->cleans)
        text_clean(buffer_text(&contents), contents.length, CLEAN_CODE, &clean);
    mode_t mode = (status->st_mode & 0777) | S_IRUSR | S_IWUSR;
    seed_files_add(&session->launch.seed_files, copy, mode, dotfiles->cleans ? &clean : &contents);
    return true;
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
    if (S_ISREG(status.st_mode))
        return add_file(dotfiles, real, &status, copy, error);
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

bool session_seed_dotfiles(Session *session, Error *error) {
    AUTO_FREE char *folder = string_format("%s/home", caller_config_path());
    if (session->without_dotfiles || access(folder, F_OK) != 0)
        return true;
    Dotfiles dotfiles = {.session = session, .room = SEED_FILES_MAX_BYTES};
    return add_dotfiles(&dotfiles, folder, "~", 0, error);
}

bool session_seed_clean_copy(Session *session, const char *source, const char *copy, Error *error) {
    Dotfiles files = {.session = session, .room = MAX_CLEAN_COPY_BYTES, .cleans = true};
    return add_dotfiles(&files, source, copy, 0, error);
}
