// The hidden commands behind git.remotes and git.sign: two that git runs inside, and one that runs outside.
#include <unistd.h>

#include "cli/git_bridge/bridge.h"
#include "cli/ui/command.h"
#include "lib/base/spawn.h"

static int run_ssh(const Arguments *arguments, Error *error) {
    int status = git_stub_ssh(&arguments->rest, error);
    return status < 0 ? COMMAND_FAILED : status;
}

static int run_signer(const Arguments *arguments, Error *error) {
    int status = git_stub_sign(&arguments->rest, error);
    return status < 0 ? COMMAND_FAILED : status;
}

static int serve(const Arguments *arguments, Error *error) {
    git_bridge_serve(STDIN_FILENO, SPAWN_CHANNEL, &arguments->rest, arguments_value(arguments, "distrust"));
    return 0;
}

const Command command_git_ssh = {
    .name = "git-ssh",
    .usage = "-- ARGUMENT...",
    .summary = "inside a sandbox: be git's SSH command",
    .details = "Git starts it for you. For a remote in git.remotes it has your own ssh run outside.",
    .examples = "sandvault git-ssh -- git@github.com \"git-upload-pack 'acme/app.git'\"",
    .takes_rest = true,
    .is_local = true,
    .is_hidden = true,
    .run = run_ssh,
};

const Command command_git_sign = {
    .name = "git-sign",
    .usage = "-- ARGUMENT...",
    .summary = "inside a sandbox with git.sign: be git's signing program",
    .details = "Git starts it for you. It has a commit or a tag signed outside.",
    .examples = "git commit -S",
    .takes_rest = true,
    .is_local = true,
    .is_hidden = true,
    .run = run_signer,
};

static const Option bridge_options[] = {
    {"distrust", 0, "REASON", "an agent could have written the settings"},
    {0},
};

const Command command_git_bridge = {
    .name = "git-bridge",
    .usage = "[OPTIONS] -- KEY=VALUE...",
    .summary = "run ssh or the signing program for one call from a session",
    .details = "A session with git.remotes or git.sign starts it for you, with your git settings.",
    .examples = "sandvault shell",
    .options = {bridge_options},
    .takes_rest = true,
    .is_local = true,
    .is_hidden = true,
    .run = serve,
};
