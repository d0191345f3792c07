// Git's settings inside. They stand in for the system's, so the account's and the repository's own still win.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/native.h"
#include "cli/git/layout.h"
#include "cli/git/user_config.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/embedded.h"
#include "lib/base/path.h"
#include "lib/proto/channel_protocol.h"

#define FILTER "sh " SEED_FOLDER "/git/stand-in"

// The guard waits for this before it sets anything aside.
enum { UPDATE_PATIENCE_MS = 30 };

// A pattern of gitignore or gitattributes that matches just this text.
static void append_escaped(Buffer *patterns, const char *text) {
    for (const char *at = text; *at; at++) {
        if (strchr("\\*?[ ", *at))
            buffer_append_text(patterns, "\\");
        buffer_append(patterns, at, 1);
    }
}

static void ignore_path(const Session *session, const char *path, Buffer *ignores) {
    const char *tree = session_work_tree(session);
    const char *name = tree[0] ? path_below(path, tree) : NULL;
    if (!name || strpbrk(name, "\r\n"))
        return;
    buffer_append_text(ignores, "\n/");
    append_escaped(ignores, name);
}

// `git add -A` would stop at a file that it cannot read, and at a stand-in.
static void ignore_masked_files(const Session *session, Buffer *ignores) {
    const StringList *hidden = &session->plan.masks.paths[MASK_HIDE];
    for (size_t i = 0; i < hidden->count; i++)
        ignore_path(session, hidden->items[i], ignores);
    const StringList *redacted = &session->masks.redacted;
    for (size_t i = 0; i < redacted->count && session->masks.started; i++)
        if (mask_search_has(&session->masks, MASK_HIDE, redacted->items[i]))
            ignore_path(session, redacted->items[i], ignores);
}

// Git gives every file of such a name to the filter, in any repository, and that tells a stand-in from the others.
static void filter_stand_ins(const Session *session, Buffer *settings, Buffer *attributes, SeedFiles *files) {
    const StringList *names = &session->redactions.names;
    if (names->count == 0 || !native_can_mount())
        return;
    for (size_t i = 0; i < names->count; i++) {
        buffer_append_text(attributes, "\n**/");
        // A blank would end the pattern.
        for (const char *at = names->items[i]; *at; at++)
            buffer_append(attributes, strchr("\\*?[ \t\r\n", *at) ? "?" : at, 1);
        buffer_append_text(attributes, " filter=sandvault");
    }
    git_config_append(settings, "filter.sandvault.clean", FILTER " clean %f");
    git_config_append(settings, "filter.sandvault.smudge", FILTER " smudge %f");
    git_config_append(settings, "filter.sandvault.required", "true");
    seed_files_add_text(files, "@/git/stand-in", 0644, embedded_find(SEED_SOURCES "git_stand_in.sh")->text);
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

// Returns what the setting is to name inside. A relative path is the repository's.
static char *bring_file(const char *path, void *context) {
    Session *session = context;
    AUTO_FREE char *real = path[0] == '/' ? agent_paths_resolve(path, &(Error){0}) : NULL;
    if (!real || access(real, F_OK) != 0)
        return string_copy(path);
    if (session_can_see(session, real))
        return TAKE(real);
    AUTO_FREE char *name = string_format("git/named/%zu/%s", session->launch.seed_files.count, path_name(real));
    AUTO_FREE char *copy = string_format("@/%s", name);
    Error why;
    if (!session_seed_clean_copy(session, real, copy, &why))
        output_notice("git lacks %s inside: it is over 512K, or cannot be read; share it with --read", real);
    return string_format(SEED_FOLDER "/%s", name);
}

static void add_named_programs(Session *session, const StringList *commands) {
    AUTO_LIST StringList with_paths = {0};
    for (size_t i = 0; i < commands->count; i++)
        if (strchr(commands->items[i], '/'))
            list_add(&with_paths, commands->items[i]);
    // An agent that can write the settings could name any program of the caller's there.
    if (with_paths.count > 0 && !git_user_config_is_agents(&(Error){0}))
        list_extend(&session->named_programs, &with_paths);
}

// Inside, GIT_SSL_CAINFO names the session's bundle and wins over the settings. So the bundle must have these too.
static void trust_authorities(Session *session, const StringList *files) {
    if (files->count > 0 && !git_user_config_files_are_agents(&(Error){0}))
        list_extend(&session->loaded.registries.authorities, files);
}

bool session_read_git_settings(Session *session, Error *error) {
    const Rule *rule = rules_find(&session->carry.rules, "git");
    AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(rule ? rule->value : NULL);
    // Without these, git cannot commit.
    list_add(&filter.keep, "user.name");
    list_add(&filter.keep, "user.email");
    filter.bring_file = bring_file;
    filter.context = session;
    const char *project = session->place.project;
    AUTO_FREE char *repository = project[0] ? git_folder_of(project) : NULL;
    UserConfig config = {.repository = repository, .filter = &filter};
    git_read_user_config(&config);
    // Before the files that the repository names, which must have no say in what runs outside.
    session_prepare_git_bridge(session, &config.for_outside);
    trust_authorities(session, &config.authorities);
    for (size_t i = 0; i < session->git.outside_configs.count; i++)
        git_read_included_config(&config, session->git.outside_configs.items[i]);
    list_free(&config.for_outside);
    list_free(&config.authorities);
    session->git.settings = config.settings;
    session->git.ignores = config.ignores;
    session->git.attributes = config.attributes;
    add_named_programs(session, &filter.found_commands);
    for (size_t i = 0; i < filter.withheld.count && session->options.verbose; i++)
        output_notice("git lacks what may be secret in %s", filter.withheld.items[i]);
    return true;
}

static char *own_hooks_folder(const Session *session, const char *repository) {
    AUTO_FREE char *hooks = path_join(repository, "hooks");
    AUTO_FREE char *name = session_stand_in_name(session, hooks);
    return string_format("~/" STAND_IN_COPIES "/%s", name);
}

// Where they cannot be mounted. A folder that the person's own settings name still wins, as it does outside.
static void lead_to_own_hooks(const Session *session, Buffer *settings, SeedFiles *files) {
    for (size_t i = 0; i < session->git.own_hooks.count && !native_can_mount(); i++) {
        const char *repository = session->git.own_hooks.items[i];
        AUTO_FREE char *folder = own_hooks_folder(session, repository);
        AUTO_BUFFER Buffer setting = {0};
        git_config_append(&setting, "core.hookspath", folder);
        AUTO_FREE char *name = string_format("git/own-hooks-%zu", i);
        AUTO_FREE char *path = string_format("@/%s", name);
        seed_files_add(files, path, 0644, &setting);
        kept_append_include(settings, repository, name);
    }
}

// Adds the file, and the setting that names it, unless it is empty.
static void add_list(SeedFiles *files, Buffer *settings, const char *key, const char *name, const Buffer *patterns) {
    if (patterns->length == 0)
        return;
    AUTO_FREE char *path = string_format("@/%s", name);
    AUTO_FREE char *inside = string_format(SEED_FOLDER "/%s", name);
    seed_files_add(files, path, 0644, patterns);
    git_config_append(settings, key, inside);
}

// Each file comes before the one that names it, since a running git may read them as they are written.
static void add_seed_files(const Session *session, SeedFiles *files) {
    const GitState *git = &session->git;
    AUTO_BUFFER Buffer settings = {0};
    add_default_identity(&settings);
    git_config_append(&settings, "include.path", "/etc/gitconfig");
    lead_to_own_hooks(session, &settings, files);
    buffer_append(&settings, git->settings.data, git->settings.length);
    git_config_append(&settings, "safe.directory", "*");
    session_add_git_bridge_defaults(session, &settings);
    AUTO_BUFFER Buffer ignores = {0};
    buffer_append(&ignores, git->ignores.data, git->ignores.length);
    ignore_masked_files(session, &ignores);
    add_list(files, &settings, "core.excludesfile", "gitignore", &ignores);
    AUTO_BUFFER Buffer attributes = {0};
    buffer_append(&attributes, git->attributes.data, git->attributes.length);
    filter_stand_ins(session, &settings, &attributes, files);
    add_list(files, &settings, "core.attributesfile", "gitattributes", &attributes);
    kept_seed(&git->kept, files);
    git_config_append(&settings, "include.path", SEED_FOLDER "/" KEPT_DEFAULTS);
    seed_files_add(files, "@/gitconfig", 0644, &settings);
}

void session_include_git_overrides(SeedFiles *files, const char *name) {
    const char *earlier = variables_get(&files->variables, "GIT_CONFIG_PARAMETERS");
    AUTO_FREE char *parameters =
        string_format("%s%s'include.path=" SEED_FOLDER "/%s'", earlier ? earlier : "", earlier ? " " : "", name);
    variables_set(&files->variables, "GIT_CONFIG_PARAMETERS", parameters);
}

bool session_seed_git(Session *session, Error *error) {
    SeedFiles *files = &session->launch.seed_files;
    GitState *git = &session->git;
    git->kept = (Kept){.state_name = session_state_name(session), .project = session->place.project};
    kept_load(&git->kept);
    for (size_t i = 0; i < git->own_hooks.count; i++) {
        AUTO_FREE char *folder = own_hooks_folder(session, git->own_hooks.items[i]);
        kept_move_hooks(&git->kept, git->own_hooks.items[i], folder, files);
    }
    add_seed_files(session, files);
    variables_set(&files->variables, "GIT_CONFIG_SYSTEM", "@/gitconfig");
    session_include_git_overrides(files, KEPT_OVERRIDES);
    return true;
}

void session_update_git(Session *session) {
    if (!session->started || session->has_ended)
        return;
    AUTO(seed_files_free) SeedFiles files = {0};
    add_seed_files(session, &files);
    AUTO_MESSAGE Message request = {.type = CHANNEL_SEED};
    AUTO_MESSAGE Message reply = {0};
    seed_files_put(&request, &files);
    session_ask_guest(session, &request, &reply, UPDATE_PATIENCE_MS, &(Error){0});
}
