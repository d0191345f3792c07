// git.remotes and git.sign: the settings that lead git inside to the stubs, and the start of a bridge for each call.
// Without git.sign, the settings that keep git from trying to sign. lib/proto/git_protocol.h has the whole path.
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/programs.h"
#include "cli/git/layout.h"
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

// The settings by which git signs unasked.
static const char *const signing_switches[] = {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"};

static bool may_sign(const Session *session) {
    return session->loaded.policy.git.sign.number;
}

// `value` is NULL for a name that stands alone.
static bool is_true(const char *value) {
    static const char *const falsehoods[] = {"", "false", "no", "off", "0"};
    return !value || !wildcard_any_matches(falsehoods, COUNT_OF(falsehoods), value, FNM_CASEFOLD);
}

static bool asks_for_signing(const char *key, const char *value) {
    bool is_switch = wildcard_any_matches(signing_switches, COUNT_OF(signing_switches), key, 0);
    return (is_switch || strcmp(key, "push.gpgsign") == 0) && is_true(value);
}

// Whether a repository's `file` asks for signing. A team often keeps such settings in a file that it includes.
static bool file_asks_for_signing(const char *repository, const char *file, bool follows_includes) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!agent_paths_read(file, GIT_CONFIG_MAX_BYTES, &text, &(Error){0}) || !git_config_parse(&text, &config))
        return false;
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++) {
        if (asks_for_signing(setting->key, setting->value))
            return true;
        if (!follows_includes || !setting->value || !git_key_includes(repository, setting->key, file))
            continue;
        bool is_relative = !strchr("/~", setting->value[0]);
        AUTO_FREE char *included = is_relative ? path_join(repository, setting->value) : string_copy(setting->value);
        if (file_asks_for_signing(repository, included, false))
            return true;
    }
    return false;
}

static bool project_asks_for_signing(const char *repository) {
    AUTO_LIST StringList repositories = {0};
    git_list_with_submodules(repository, &repositories);
    for (size_t i = 0; i < repositories.count; i++) {
        AUTO_FREE char *file = path_join(repositories.items[i], "config");
        if (file_asks_for_signing(repositories.items[i], file, true))
            return true;
    }
    return false;
}

static bool caller_signs(const GitBridge *bridge, const char *key) {
    const char *value = variables_get(&bridge->settings, key);
    return value && is_true(value);
}

void session_prepare_git_bridge(Session *session, const char *repository, const StringList *settings) {
    GitBridge *bridge = &session->git.bridge;
    list_extend(&bridge->settings, settings);
    // An agent may change the settings later, but the bridge gets them as they are now.
    Error why;
    if ((may_sign(session) || session->loaded.policy.git.remotes.count > 0) && git_user_config_is_agents(&why))
        bridge->settings_fault = string_copy(why.message);
    bridge->repository = repository ? string_copy(repository) : NULL;
    bridge->project_signs = repository && project_asks_for_signing(repository);
}

static void lead_to_signing_stub(Buffer *settings) {
    // The stub speaks as gpg does, whichever format is made outside.
    git_config_append(settings, "gpg.format", "openpgp");
    git_config_append(settings, "gpg.program", SEED_FOLDER "/" SIGNING_STUB);
}

void session_add_git_bridge_defaults(const Session *session, Buffer *settings) {
    git_config_append(settings, "core.sshcommand", SSH_STUB);
    if (!may_sign(session))
        return;
    lead_to_signing_stub(settings);
    for (size_t i = 0; i < COUNT_OF(signing_switches); i++)
        if (caller_signs(&session->git.bridge, signing_switches[i]))
            git_config_append(settings, signing_switches[i], "true");
}

// What the project's own repositories say of signing names programs and keys that are not inside.
static void seed_project_signing(const Session *session, SeedFiles *files) {
    AUTO_BUFFER Buffer settings = {0};
    git_config_append(&settings, "push.gpgsign", "false");
    if (may_sign(session))
        lead_to_signing_stub(&settings);
    else
        for (size_t i = 0; i < COUNT_OF(signing_switches); i++)
            git_config_append(&settings, signing_switches[i], "false");
    seed_files_add(files, "@/" PROJECT_SIGNING, 0644, &settings);
}

// Git reads GIT_CONFIG_PARAMETERS after a repository's settings, and before those of `git -c`. Other repositories
// than the project's keep their own, so that a test suite can sign with a key that it has made.
static void override_project_signing(const Session *session, SeedFiles *files) {
    seed_project_signing(session, files);
    AUTO_BUFFER Buffer includes = {0};
    kept_append_include(&includes, session->git.bridge.repository, PROJECT_SIGNING);
    AUTO_BUFFER Buffer pattern = {0};
    wildcard_append_literal(&pattern, session->git.bridge.repository);
    AUTO_FREE char *submodules = string_format("includeIf.gitdir:%s/**/modules/.path", buffer_text(&pattern));
    if (!strchr(submodules, '\n'))
        git_config_append(&includes, submodules, SEED_FOLDER "/" PROJECT_SIGNING);
    seed_files_add(files, "@/" PROJECT_SIGNING "-includes", 0644, &includes);
    session_include_git_overrides(files, PROJECT_SIGNING "-includes");
}

void session_seed_git_bridge(Session *session) {
    SeedFiles *files = &session->launch.seed_files;
    const GitBridge *bridge = &session->git.bridge;
    // The variable wins over a repository's own core.sshCommand, which names a key that is not inside.
    if (session->loaded.policy.git.remotes.count > 0)
        variables_set(&files->variables, "GIT_SSH_COMMAND", SSH_STUB);
    if (may_sign(session))
        seed_files_add_text(files, "@/" SIGNING_STUB, 0755,
                            "#!/bin/sh\nexec " LAYOUT_PROGRAMS "/sandvault git-sign -- \"$@\"\n");
    if (bridge->repository && (may_sign(session) || bridge->project_signs))
        override_project_signing(session, files);
}

bool session_name_unsigned_commits(Session *session, Error *error) {
    const GitBridge *bridge = &session->git.bridge;
    const Setting *sign = &session->loaded.policy.git.sign;
    bool is_asked_for = bridge->project_signs;
    for (size_t i = 0; i < COUNT_OF(signing_switches); i++)
        if (bridge->repository && caller_signs(bridge, signing_switches[i]))
            is_asked_for = true;
    // Whoever has written "sign": false knows.
    bool is_declined = sign->present && sign->layer.kind != LAYER_CEILING && sign->layer.kind != LAYER_UNTRUSTED;
    if (!is_asked_for || is_declined || may_sign(session) || session->read_only || session->collector)
        return true;
    const Setting *cap = &session->loaded.ceiling.git.sign;
    output_notice("git's settings ask for signing, but commits and tags made inside will be unsigned; %s",
                  cap->present && !cap->number ? "the administrator's ceiling forbids git.sign"
                                               : "to have them signed outside, set git.sign in the policy");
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
    memory_release(&bridge->repository);
}
