// --clone: working on a copy in the scratch project's shared folder. The caller's git makes it where no agent can
// reach, and never runs in it again.
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/git/config.h"
#include "cli/git/layout.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define REMOTE "sandvault"
#define CLONES "repos"
#define RECORD_HEADER "sandvault-clone 1\n"
#define GIT(error, ...) run_git((const char *[]){"git", __VA_ARGS__, NULL}, error)

static bool run_git(const char *const *command, Error *error) {
    pid_t pid = fork();
    if (pid == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(command[0], (char *const *)command);
        _exit(STATUS_NOT_FOUND);
    }
    int status = pid < 0 ? STATUS_REFUSED : process_wait(pid);
    return status == 0 || error_set(error, status == STATUS_NOT_FOUND ? "git is not installed" : "git failed");
}

// A user name or password in an http URL is a credential, and must not go inside.
static char *without_login(const char *source) {
    const char *host = text_starts_with(source, "http") ? strstr(source, "://") : NULL, *after = NULL;
    for (const char *at = host ? host + 3 : ""; *at && *at != '/'; at++)
        after = *at == '@' ? at + 1 : after;
    return after ? string_format("%.*s%s", (int)(host + 3 - source), source, after) : string_copy(source);
}

// The source's last component. If another source has had that, a digest follows.
static char *choose_name(int records, const char *source, Error *error) {
    AUTO_LIST StringList parts = {0};
    list_split(&parts, source, '/');
    size_t last = parts.count - (parts.count > 1 && strcmp(parts.items[parts.count - 1], ".git") == 0);
    const char *part = last ? parts.items[last - 1] : "", *colon = strrchr(part, ':');
    part = colon ? colon + 1 : part;
    part += strspn(part, ".");
    int length = (int)(strlen(part) - (text_ends_with(part, ".git") ? strlen(".git") : 0));
    AUTO_FREE char *name = length ? string_format("%.*s", length > 100 ? 100 : length, part) : string_copy("clone");
    AUTO_FREE char *record = string_format(RECORD_HEADER "%s", source);
    AUTO_BUFFER Buffer earlier = {0};
    if (!file_read(records, name, 1 << 16, &earlier, error))
        return file_write_text(records, name, record, 0600, error) ? TAKE(name) : NULL;
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)source, strlen(source), NULL, 0);
    return strcmp(buffer_text(&earlier), record) == 0
               ? TAKE(name)
               : string_format("%s-%02x%02x%02x%02x", name, digest[0], digest[1], digest[2], digest[3]);
}

static bool copy_in(const char *made, int clones, const char *draft, const char *name, Error *error) {
    AUTO_CLOSE int from = tree_open(AT_FDCWD, made);
    AUTO_CLOSE int to = mkdirat(clones, draft, 0770) == 0 ? tree_open(clones, draft) : -1;
    if (from < 0 || to < 0)
        return error_errno(error, "cannot copy the clone into the shared folder");
    // Another session may have been quicker.
    bool placed = copy_tree(from, to, error) && (renameat(clones, draft, clones, name) == 0 || errno == ENOTEMPTY ||
                                                 error_errno(error, "cannot name the clone %s", name));
    tree_remove(clones, draft, &(Error){0});
    return placed;
}

static bool make_clone(const Session *session, const char *source, const char *state, const char *name, Error *error) {
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, session->project.shared);
    mkdirat(shared, CLONES, 0770);
    AUTO_CLOSE int clones = tree_open(shared, CLONES);
    if (clones < 0)
        return error_errno(error, "cannot open %s/" CLONES, session->project.shared);
    if (fstatat(clones, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    AUTO_FREE char *draft = string_format(".%s", session->service.id), *plain = without_login(source);
    AUTO_FREE char *made = string_format("%s/%s/%s", caller_state_folder(), state, draft);
    // Its reflog would name the source, login and all.
    bool cloned = GIT(error, "-c", "core.logAllRefUpdates=false", "clone", "--no-local", "--origin=origin",
                      isatty(STDERR_FILENO) ? "--progress" : "--quiet", "--", source, made) &&
                  GIT(error, "-C", made, "config", "--", "remote.origin.url", plain) &&
                  GIT(error, "-C", made, "config", "core.logAllRefUpdates", "true") &&
                  copy_in(made, clones, draft, name, error);
    tree_remove(AT_FDCWD, made, &(Error){0});
    return cloned;
}

// Git runs this in place of its own program for the far side of a fetch or a push.
static char *far_side(const Session *session, const char *program) {
    char self[PATH_MAX] = "sandvault";
    platform_executable_path(self);
    char *words[] = {"env",          "SANDVAULT_ARGS=", self, "run", "--offline", "-C", (char *)session->project.shared,
                     (char *)program};
    return text_quote_words(&(StringList){words, COUNT_OF(words)});
}

static bool can_take_remote(const char *tree) {
    AUTO_FREE char *repository = git_folder_of(tree);
    AUTO_GIT_CONFIG GitConfig config = {0};
    bool known = git_config_read(repository ? repository : tree, &config);
    const char *url = git_config_get(&config, "remote." REMOTE ".url");
    return known && (!url || (url[0] == '/' && strstr(url, "/" CLONES "/")));
}

static void offer_fetch(const Session *session, const char *local, const char *clone) {
    AUTO_FREE char *upload = far_side(session, "git-upload-pack"), *receive = far_side(session, "git-receive-pack");
    Error error;
    bool added =
        local && can_take_remote(local) && GIT(&error, "-C", local, "config", "remote." REMOTE ".uploadpack", upload) &&
        GIT(&error, "-C", local, "config", "remote." REMOTE ".receivepack", receive) &&
        GIT(&error, "-C", local, "config", "remote." REMOTE ".url", clone) &&
        GIT(&error, "-C", local, "config", "remote." REMOTE ".fetch", "+refs/heads/*:refs/remotes/" REMOTE "/*");
    char *by_name[] = {"git", "-C", (char *)local, "fetch", REMOTE};
    char *by_path[] = {"git",  "fetch",       "--upload-pack",
                       upload, (char *)clone, "+refs/heads/*:refs/remotes/" REMOTE "/*"};
    AUTO_FREE char *command =
        text_quote_words(&(StringList){added ? by_name : by_path, added ? COUNT_OF(by_name) : COUNT_OF(by_path)});
    if (!session_is_quiet(session))
        output_notice("working in the clone %s; to get its commits, run: %s", clone, command);
}

bool session_enter_clone(Session *session, Error *error) {
    const char *typed = arguments_value(session->arguments, "clone");
    if (session->folder || arguments_has(session->arguments, "directory") ||
        arguments_has(session->arguments, "ephemeral"))
        return error_set(error, "--clone works in a lasting folder of its own, so it takes no DIR, -C or --ephemeral");
    AUTO_FREE char *local = realpath(typed, NULL), *plain = without_login(local ? local : typed);
    ProjectList *projects = &session->service.projects;
    if (!project_provide(&session->service, -1, &session->project, error))
        return false;
    Project *known = projects_find(projects, "");
    *(known = known ? known : projects_add(projects, &session->project)) = session->project;
    AUTO_FREE char *state = project_state_name(known), *records_name = string_format("%s/clones", state);
    AUTO_CLOSE int records = caller_open_state(records_name, error);
    AUTO_FREE char *name = records < 0 ? NULL : choose_name(records, plain, error);
    if (!name || !make_clone(session, local ? local : typed, records_name, name, error))
        return error_wrap(error, "cannot clone %s", plain);
    // The path is not resolved: an agent may have put a link there.
    session->place = (Place){string_copy(""), string_format("%s/" CLONES "/%s", known->shared, name), known};
    offer_fetch(session, local, session->place.directory);
    return true;
}
