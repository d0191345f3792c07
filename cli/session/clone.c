// --clone: working on a copy in the scratch project's shared folder. The caller's git makes the clone where no agent
// can reach it, and never runs in it once it has been copied there.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/fs/digest.h"
#include "cli/fs/programs.h"
#include "cli/fs/transaction.h"
#include "cli/fs/variables.h"
#include "cli/git/config.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

// The remote that is added to a local original, to fetch the clone's commits by.
#define REMOTE "sandvault"
#define REFSPEC "+refs/heads/*:refs/remotes/" REMOTE "/*"
// In the shared folder.
#define CLONES "repos"
// In the caller's state, a file of each clone's name holds this and the clone's source.
#define SOURCE_HEADER "sandvault-clone 1\n"

#define GIT(error, ...) run_git((const char *[]){"git", __VA_ARGS__, NULL}, error)

enum { MAX_NAME_BYTES = 100, MAX_SOURCE_BYTES = 1 << 16 };

static bool run_git(const char *const *words, Error *error) {
    AUTO_LIST StringList variables = {0};
    if (git_user_config_is_agents(&(Error){0}))
        variables_set(&variables, "GIT_CONFIG_GLOBAL", "/dev/null");
    Spawn spawn = spawn_new(words);
    spawn.variables = &variables;
    // Our standard output is the command's alone.
    spawn.fds[STDOUT_FILENO] = STDERR_FILENO;
    spawn.keeps_signals = true;
    spawn.confirms_start = true;
    pid_t pid = program_start(&spawn, error);
    if (pid < 0 && error->code == ENOENT)
        return error_set(error, "git is not installed");
    if (pid < 0)
        return false;
    if (process_wait(pid) != 0)
        return error_set(error, "git failed");
    return true;
}

// A user name or password in an http URL is a credential, and must not go inside.
static char *without_login(const char *source) {
    const char *separator = strstr(source, "://");
    if (!separator || !text_starts_with(source, "http"))
        return string_copy(source);
    const char *login = separator + strlen("://");
    const char *host = login;
    for (const char *at = login; *at && *at != '/'; at++)
        if (*at == '@')
            host = at + 1;
    return string_format("%.*s%s", (int)(login - source), source, host);
}

// As git names a clone: "app" for "host:app.git" and for "/code/app/.git".
static char *name_after_source(const char *source) {
    AUTO_LIST StringList parts = {0};
    list_split(&parts, source, '/');
    size_t count = parts.count;
    if (count > 1 && strcmp(parts.items[count - 1], ".git") == 0)
        count--;
    const char *name = count ? parts.items[count - 1] : "";
    const char *colon = strrchr(name, ':');
    if (colon)
        name = colon + 1;
    // Names that start with a dot are for clones that are not yet finished.
    name += strspn(name, ".");
    size_t length = strlen(name);
    if (text_ends_with(name, ".git"))
        length -= strlen(".git");
    if (length == 0)
        return string_copy("clone");
    return string_format("%.*s", length < MAX_NAME_BYTES ? (int)length : MAX_NAME_BYTES, name);
}

// The first source to want a name keeps it. For any other, a digest follows. NULL on failure.
static char *choose_name(int sources, const char *source, Error *error) {
    AUTO_FREE char *name = name_after_source(source);
    AUTO_FREE char *claim = string_format(SOURCE_HEADER "%s", source);
    AUTO_BUFFER Buffer earlier_claim = {0};
    if (!file_read(sources, name, MAX_SOURCE_BYTES, &earlier_claim, error)) {
        if (!file_write_text(sources, name, claim, 0600, error))
            return NULL;
        return TAKE(name);
    }
    if (strcmp(buffer_text(&earlier_claim), claim) == 0)
        return TAKE(name);
    AUTO_FREE char *digest = digest_text(source);
    return string_format("%s-%.8s", name, digest);
}

// The clone of a local repository fetches from where that one does, since the original is out of its reach.
static char *choose_origin(const char *source) {
    AUTO_FREE char *repository = source[0] == '/' ? git_folder_of(source) : NULL;
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (repository)
        git_config_read(repository, &config);
    const char *upstream = git_config_get(&config, "remote.origin.url");
    return without_login(upstream && strchr(upstream, ':') ? upstream : source);
}

static bool git_clone(const char *source, const char *target, Error *error) {
    const char *progress = isatty(STDERR_FILENO) ? "--progress" : "--quiet";
    Error why;
    if (git_user_config_is_agents(&why))
        output_notice("cloning without your git settings, which an agent could have changed: %s", why.message);
    const char *ssh = getenv("GIT_SSH_COMMAND");
    if (ssh && variables_name_agents_file(ssh, &why))
        output_notice("cloning without GIT_SSH_COMMAND, which names a file that an agent could have written: %s",
                      why.message);
    // With no reflog at first, since that would name the source, login and all.
    if (!GIT(error, "-c", "core.logAllRefUpdates=false", "clone", "--no-local", "--origin=origin", progress, "--",
             source, target))
        return false;
    AUTO_FREE char *url = choose_origin(source);
    if (!GIT(error, "-C", target, "config", "--", "remote.origin.url", url))
        return false;
    return GIT(error, "-C", target, "config", "core.logAllRefUpdates", "true");
}

// One new clone. Git makes it in the caller's state, and a copy of that gets its name only once it is on the disk.
typedef struct {
    const char *source, *name;
    const char *private_folder;
    const char *unfinished; // its name meanwhile, there and in `clones`
    int clones;
} Cloning;

static bool clone_and_copy(void *job, Transaction *transaction, Error *error) {
    const Cloning *cloning = job;
    AUTO_FREE char *original = path_join(cloning->private_folder, cloning->unfinished);
    if (!git_clone(cloning->source, original, error))
        return false;
    AUTO_CLOSE int from = tree_open(AT_FDCWD, original);
    if (from < 0)
        return error_errno(error, "cannot copy the clone into the shared folder");
    if (mkdirat(cloning->clones, cloning->unfinished, 0770) != 0)
        return error_errno(error, "cannot copy the clone into the shared folder");
    AUTO_CLOSE int to = tree_open(cloning->clones, cloning->unfinished);
    if (to < 0)
        return error_errno(error, "cannot copy the clone into the shared folder");
    sync_set_add_file_system(&transaction->unsynced, to);
    return copy_tree(from, to, error);
}

static bool name_clone(void *job, Transaction *transaction, Error *error) {
    const Cloning *cloning = job;
    // With EEXIST another session was quicker, and its clone will do.
    if (!copy_rename(cloning->clones, cloning->unfinished, cloning->clones, cloning->name) && errno != EEXIST)
        return error_errno(error, "cannot name the clone %s", cloning->name);
    sync_set_add(&transaction->unsynced, cloning->clones);
    return true;
}

// The private folder goes last, since it is how a later run knows of the other.
static void remove_unfinished(int originals, int clones, const char *unfinished) {
    if (tree_remove(clones, unfinished, &(Error){0}))
        tree_remove(originals, unfinished, &(Error){0});
}

// Clears up after runs that were killed, and makes this one's private folder. Returns the lock that shows it in use.
static int claim_unfinished(const char *state, const Cloning *cloning, Error *error) {
    AUTO_CLOSE int originals = caller_lock_state(state, error);
    if (originals < 0)
        return -1;
    AUTO_LIST StringList names = {0};
    tree_list_names(originals, &names);
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i][0] == '.' && !lock_is_held(originals, names.items[i]))
            remove_unfinished(originals, cloning->clones, names.items[i]);
    mkdirat(originals, cloning->unfinished, 0777);
    return lock_open(originals, cloning->unfinished, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
}

// Makes the clone unless it is there already. Git works in `state`, a folder below the caller's state folder.
static bool provide_clone(const Session *session, const char *source, const char *state, const char *name,
                          Error *error) {
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, session->project.shared);
    mkdirat(shared, CLONES, 0770);
    AUTO_CLOSE int clones = tree_open(shared, CLONES);
    if (clones < 0)
        return error_errno(error, "cannot open %s/" CLONES, session->project.shared);
    if (fstatat(clones, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    AUTO_FREE char *unfinished = string_format(".%s", session->service.id);
    AUTO_FREE char *private_folder = path_join(caller_state_folder(), state);
    Cloning cloning = {source, name, private_folder, unfinished, clones};
    AUTO_CLOSE int claim = claim_unfinished(state, &cloning, error);
    if (claim < 0)
        return false;
    static const TransactionSteps steps = {.save = clone_and_copy, .act = name_clone};
    bool is_placed = transaction_run(&steps, &cloning, NULL, error);
    AUTO_CLOSE int originals = tree_open(AT_FDCWD, private_folder);
    remove_unfinished(originals, clones, unfinished);
    return is_placed;
}

// A shell command that runs the server side of a fetch or a push in the sandbox, since the clone is the agent's.
static char *sandboxed_git_server(const Session *session, const char *program) {
    AUTO_FREE char *found = program_find_own("sandvault", &(Error){0});
    char *self = found ? found : LAYOUT_PROGRAMS "/sandvault";
    char *words[] = {"env",          "SANDVAULT_ARGS=", self, "run", "--offline", "-C", (char *)session->project.shared,
                     (char *)program};
    return text_quote_words(&(StringList){.items = words, .count = COUNT_OF(words)});
}

// A remote of that name which the caller made for something else is left alone.
static bool may_set_remote(const char *local) {
    AUTO_FREE char *repository = git_folder_of(local);
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_config_read(repository ? repository : local, &config))
        return false;
    const char *url = git_config_get(&config, "remote." REMOTE ".url");
    return !url || (url[0] == '/' && strstr(url, "/" CLONES "/"));
}

static bool set_remote(const Session *session, const char *local, const char *clone) {
    if (!may_set_remote(local))
        return false;
    AUTO_FREE char *upload = sandboxed_git_server(session, "git-upload-pack");
    AUTO_FREE char *receive = sandboxed_git_server(session, "git-receive-pack");
    // The programs come before the URL, so that a remote left half made never runs git in the clone as the caller.
    const struct {
        const char *key, *value;
    } settings[] = {
        {"remote." REMOTE ".uploadpack", upload},
        {"remote." REMOTE ".receivepack", receive},
        {"remote." REMOTE ".url", clone},
        {"remote." REMOTE ".fetch", REFSPEC},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!GIT(&(Error){0}, "-C", local, "config", settings[i].key, settings[i].value))
            return false;
    return true;
}

static char *fetch_by_remote(const char *local) {
    char *words[] = {"git", "-C", (char *)local, "fetch", REMOTE};
    return text_quote_words(&(StringList){.items = words, .count = COUNT_OF(words)});
}

static char *fetch_by_path(const Session *session, const char *clone) {
    AUTO_FREE char *upload = sandboxed_git_server(session, "git-upload-pack");
    char *words[] = {"git", "fetch", "--upload-pack", upload, (char *)clone, REFSPEC};
    return text_quote_words(&(StringList){.items = words, .count = COUNT_OF(words)});
}

// `local` is the original's real path, or NULL if it is a URL.
static void offer_fetch(const Session *session, const char *local, const char *clone) {
    bool has_remote = false;
    if (local)
        has_remote = set_remote(session, local, clone);
    if (session_is_quiet(session))
        return;
    AUTO_FREE char *command = has_remote ? fetch_by_remote(local) : fetch_by_path(session, clone);
    output_notice("working in the clone %s; to get its commits, run: %s", clone, command);
}

// Returns its entry in the connection's list of projects, which is brought up to date. NULL on failure.
static const Project *provide_scratch_project(Session *session, Error *error) {
    if (!project_provide(&session->service, -1, &session->project, error))
        return NULL;
    ProjectList *projects = &session->service.projects;
    Project *known = projects_find(projects, "");
    if (!known)
        known = projects_add(projects, &session->project);
    *known = session->project;
    return known;
}

// Returns the clone's name, or NULL.
static char *find_or_make_clone(const Session *session, const char *source, const char *url, Error *error) {
    AUTO_FREE char *project_state = project_state_name(&session->project);
    AUTO_FREE char *state = string_format("%s/clones", project_state);
    AUTO_CLOSE int sources = caller_open_state(state, error);
    if (sources < 0)
        return NULL;
    AUTO_FREE char *name = choose_name(sources, url, error);
    if (!name)
        return NULL;
    if (!provide_clone(session, source, state, name, error))
        return NULL;
    return TAKE(name);
}

bool session_enter_clone(Session *session, Error *error) {
    const SessionOptions *options = &session->options;
    if (session->folder || options->directory || options->ephemeral)
        return error_set(error, "--clone works in a lasting folder of its own, so it takes no DIR, -C or --ephemeral");
    bool is_local = access(options->clone, F_OK) == 0;
    AUTO_FREE char *local = is_local ? agent_paths_resolve(options->clone, error) : NULL;
    if (is_local && !local)
        return error_wrap(error, "cannot clone %s", options->clone);
    const char *source = local ? local : options->clone;
    AUTO_FREE char *url = without_login(source);
    const Project *scratch = provide_scratch_project(session, error);
    if (!scratch)
        return false;
    AUTO_FREE char *name = find_or_make_clone(session, source, url, error);
    // Claude Code and Codex each have a -c of their own.
    if (!name && session->preset)
        return error_wrap(error, "cannot clone %s (an agent's own -c goes after --)", url);
    if (!name)
        return error_wrap(error, "cannot clone %s", url);
    session->place = (Place){
        .project = string_copy(""),
        // The path is not resolved: an agent may have put a link there.
        .directory = string_format("%s/" CLONES "/%s", scratch->shared, name),
        .known = scratch,
    };
    offer_fetch(session, local, session->place.directory);
    return true;
}
