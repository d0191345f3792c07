// The command's environment is built from a list, never copied. The supervisor adds what names the account and session.
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "cli/session/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/proto/upstream.h"

// How text and time are shown, and who commits. None holds a secret or names a socket.
static const char *const harmless[] = {
    "TERM",
    "COLORTERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "NO_COLOR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NUMERIC",
    "LC_TIME",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "EMAIL",
};

static void pass(StringList *environment, const char *name) {
    const char *value = getenv(name);
    if (value)
        variables_set(environment, name, value);
}

void session_pass_harmless(StringList *environment) {
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        pass(environment, harmless[i]);
}

// A preset cannot know the account's home, so there "~/" stands for it. Only the variables of seed files
// have that expanded.
static void set_from_rule(Launch *launch, const Rule *rule) {
    const char *value = json_string_value(rule->value);
    bool in_home = rule->layer.kind == LAYER_PRESET && text_starts_with(value, "~/");
    variables_set(in_home ? &launch->seed_files.variables : &launch->environment, rule->text, value);
}

bool session_build_environment(Session *session, Error *error) {
    Launch *launch = &session->launch;
    const Policy *policy = &session->loaded.policy;
    variables_set(&launch->environment, "SHELL", session_shell());
    variables_set(&launch->environment, "PWD", launch->directory);
    session_pass_harmless(&launch->environment);
    // A variable that names the system's own CA bundle is as true inside as outside.
    for (const char *const *name = upstream_bundle_variables; *name; name++) {
        const char *path = getenv(*name);
        if (path && upstream_is_system_bundle(path))
            pass(&launch->environment, *name);
    }
    for (size_t i = 0; i < policy->env.pass.count; i++)
        pass(&launch->environment, policy->env.pass.items[i].text);
    for (size_t i = 0; i < policy->env.set.count; i++)
        set_from_rule(launch, &policy->env.set.items[i]);
    session_set_aws_region(policy, &launch->environment);
    // A umask can be read only by setting it.
    launch->umask = umask(0);
    umask((mode_t)launch->umask);
    struct rlimit files;
    launch->open_files = UINT64_MAX;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        launch->open_files = files.rlim_cur;
    return true;
}

static bool is_on_path(const char *program) {
    AUTO_FREE char *folder = string_copy(program);
    if (!path_go_up(folder))
        return false;
    const char *path = getenv("PATH");
    AUTO_LIST StringList folders = {0};
    list_split(&folders, path ? path : "", ':');
    return list_contains(&folders, folder);
}

// What is on PATH is shared, so it can be run inside too.
static bool can_run_inside(const char *shell) {
    char real[PATH_MAX];
    if (shell[0] != '/')
        return false;
    if (!realpath(shell, real))
        return false;
    if (strstr(real, "nologin"))
        return false;
    return session_sees_system_path(shell) || is_on_path(shell);
}

const char *session_shell(void) {
    const char *shell = getenv("SHELL");
    if (shell && can_run_inside(shell))
        return shell;
    char real[PATH_MAX];
    return realpath("/bin/bash", real) ? "/bin/bash" : "/bin/sh";
}
