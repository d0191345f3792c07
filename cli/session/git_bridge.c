// git.remotes and git.sign: the settings that lead git inside to the stubs, and the start of a bridge for each call.
// Without git.sign, the settings that keep git from trying to sign. lib/proto/git_protocol.h has the whole path.
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/programs.h"
#include "cli/git/signing.h"
#include "cli/git/user_config.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/wildcard.h"

#define SSH_STUB LAYOUT_PROGRAMS "/sandvault git-ssh --"
// These lie in the folder of seed files. Git takes no arguments in the name of a signing program.
#define SIGNING_STUB "git/sign"
#define PROJECT_SIGNING "git/project-signing"

static bool may_sign(const Session *session) {
    return session->loaded.policy.git.sign.number;
}

void session_prepare_git_bridge(Session *session, const StringList *settings) {
    GitBridge *bridge = &session->git.bridge;
    list_extend(&bridge->settings, settings);
    // An agent may change the settings later, but the bridge gets them as they are now.
    Error why;
    if ((may_sign(session) || session->loaded.policy.git.remotes.count > 0) && git_user_config_files_are_agents(&why))
        bridge->settings_fault = string_copy(why.message);
}

static void lead_to_signing_stub(Buffer *settings) {
    // The stub speaks as gpg does, whichever format is made outside.
    git_config_append(settings, "gpg.format", "openpgp");
    git_config_append(settings, "gpg.program", SEED_FOLDER "/" SIGNING_STUB);
}

void session_add_git_bridge_defaults(const Session *session, Buffer *settings) {
    if (!may_sign(session))
        return;
    lead_to_signing_stub(settings);
    for (size_t i = 0; i < GIT_SIGNING_SWITCH_COUNT; i++)
        if (git_setting_is_true(&session->git.bridge.settings, git_signing_switches[i]))
            git_config_append(settings, git_signing_switches[i], "true");
}

// What the project's own repositories say of signing names programs and keys that are not inside.
static void seed_project_signing(const Session *session, SeedFiles *files) {
    AUTO_BUFFER Buffer settings = {0};
    git_config_append(&settings, "push.gpgsign", "false");
    if (may_sign(session))
        lead_to_signing_stub(&settings);
    else
        for (size_t i = 0; i < GIT_SIGNING_SWITCH_COUNT; i++)
            git_config_append(&settings, git_signing_switches[i], "false");
    seed_files_add(files, "@/" PROJECT_SIGNING, 0644, &settings);
}

// Inside, these are the account's global settings, which win over our defaults. Returns whether there is such a file.
static bool read_dotfiles(const SeedFiles *files, StringList *settings) {
    static const char *const patterns[] = {"~/.gitconfig*", "~/.config/git/config*"};
    bool has_any = false;
    for (const SeedFile *file = files->items; file < files->items + files->count; file++) {
        if (!wildcard_any_matches(patterns, COUNT_OF(patterns), file->path, 0))
            continue;
        git_signing_parse(&file->contents, settings);
        has_any = true;
    }
    return has_any;
}

static bool would_try_to_sign(const StringList *settings) {
    return git_signs_unasked(settings) || git_setting_is_true(settings, "push.gpgsign");
}

static void lay_over(StringList *settings, const StringList *later) {
    for (size_t i = 0; i < GIT_SIGNING_SWITCH_COUNT; i++) {
        const char *value = variables_get(later, git_signing_switches[i]);
        if (value)
            variables_set(settings, git_signing_switches[i], value);
    }
}

// Its worktrees get it too, and so do the submodules that it has, or will have.
static void include_for_repository(const char *repository, Buffer *includes) {
    kept_append_include(includes, repository, PROJECT_SIGNING);
    AUTO_BUFFER Buffer pattern = {0};
    wildcard_append_literal(&pattern, repository);
    AUTO_FREE char *submodules = string_format("includeIf.gitdir:%s/**/modules/.path", buffer_text(&pattern));
    if (!strchr(submodules, '\n'))
        git_config_append(includes, submodules, SEED_FOLDER "/" PROJECT_SIGNING);
}

// Adds the settings that give the override to each of the project's repositories that needs it. Other repositories
// keep their own, so that a test suite can sign with a key that it has made.
static void include_for_repositories(Session *session, const StringList *global, Buffer *includes) {
    AUTO_LIST StringList repositories = {0};
    if (session->place.project[0])
        git_list_project_repositories(session->place.project, &repositories);
    for (size_t i = 0; i < repositories.count; i++) {
        AUTO_LIST StringList own = {0};
        git_signing_read(repositories.items[i], &own);
        if (may_sign(session) || would_try_to_sign(&own))
            include_for_repository(repositories.items[i], includes);
        AUTO_LIST StringList merged = {0};
        list_extend(&merged, global);
        lay_over(&merged, &own);
        if (git_signs_unasked(&merged))
            list_add(&session->git.bridge.signing_repositories, repositories.items[i]);
    }
}

// Git reads GIT_CONFIG_PARAMETERS after all files of settings, and before those of `git -c`.
static void override_signing(Session *session, SeedFiles *files) {
    AUTO_LIST StringList dotfiles = {0};
    bool has_dotfiles = read_dotfiles(files, &dotfiles);
    AUTO_LIST StringList global = {0};
    list_extend(&global, &session->git.bridge.settings);
    lay_over(&global, &dotfiles);
    AUTO_BUFFER Buffer includes = {0};
    include_for_repositories(session, &global, &includes);
    // The dotfiles hold for every repository, and so must what overrides them.
    if (may_sign(session) ? has_dotfiles : would_try_to_sign(&dotfiles))
        git_config_append(&includes, "include.path", SEED_FOLDER "/" PROJECT_SIGNING);
    if (includes.length == 0)
        return;
    seed_project_signing(session, files);
    seed_files_add(files, "@/" PROJECT_SIGNING "-includes", 0644, &includes);
    session_include_git_overrides(files, PROJECT_SIGNING "-includes");
}

bool session_seed_git_bridge(Session *session, Error *error) {
    SeedFiles *files = &session->launch.seed_files;
    // The variable wins over a repository's own core.sshCommand, which names a key that is not inside.
    if (session->loaded.policy.git.remotes.count > 0)
        variables_set(&files->variables, "GIT_SSH_COMMAND", SSH_STUB);
    if (may_sign(session))
        seed_files_add_text(files, "@/" SIGNING_STUB, 0755,
                            "#!/bin/sh\nexec " LAYOUT_PROGRAMS "/sandvault git-sign -- \"$@\"\n");
    override_signing(session, files);
    return true;
}

static bool start_bridge(const GitBridge *bridge, Message *event, Error *error) {
    int stub = wire_get_descriptor(event);
    int supervisor = wire_get_descriptor(event);
    if (!wire_finish(event, error))
        return false;
    AUTO_LIST StringList words = {0};
    list_split(&words, "sandvault git-bridge", ' ');
    if (bridge->settings_fault)
        list_adopt(&words, string_format("--distrust=%s", bridge->settings_fault));
    list_add(&words, "--");
    list_extend(&words, &bridge->settings);
    Spawn spawn = spawn_new((const char *const *)words.items);
    spawn.fds[STDIN_FILENO] = stub;
    spawn.fds[STDOUT_FILENO] = SPAWN_NULL;
    spawn.fds[STDERR_FILENO] = SPAWN_NULL;
    spawn.fds[SPAWN_CHANNEL] = supervisor;
    spawn.new_session = true;
    // It ends by itself, when the stub or the supervisor has gone.
    spawn.is_orphan = true;
    return program_start_self(&spawn, error) >= 0;
}

void session_pass_git_call(Session *session, Message *event) {
    Error error;
    if (start_bridge(&session->git.bridge, event, &error))
        return;
    error_wrap(&error, "cannot run ssh or sign for git");
    relay_notice(&session->relay, error.message);
}

void git_bridge_free(GitBridge *bridge) {
    list_free(&bridge->settings);
    memory_release(&bridge->settings_fault);
    list_free(&bridge->signing_repositories);
    buffer_free(&bridge->ref_stamps);
}
