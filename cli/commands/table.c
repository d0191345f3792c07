// Every command, in the order that help lists them.
#include "cli/commands/table.h"

#include "cli/commands/agents.h"

#define COMMANDS(EACH)                                                                                                 \
    EACH(claude)                                                                                                       \
    EACH(codex)                                                                                                        \
    EACH(gemini)                                                                                                       \
    EACH(opencode)                                                                                                     \
    EACH(pi)                                                                                                           \
    EACH(shell)                                                                                                        \
    EACH(run)                                                                                                          \
    EACH(exec)                                                                                                         \
    EACH(ps)                                                                                                           \
    EACH(attach)                                                                                                       \
    EACH(logs)                                                                                                         \
    EACH(stop)                                                                                                         \
    EACH(renew)                                                                                                        \
    EACH(policy)                                                                                                       \
    EACH(why)                                                                                                          \
    EACH(secret)                                                                                                       \
    EACH(login)                                                                                                        \
    EACH(logout)                                                                                                       \
    EACH(approvals)                                                                                                    \
    EACH(approve)                                                                                                      \
    EACH(deny)                                                                                                         \
    EACH(ask)                                                                                                          \
    EACH(open)                                                                                                         \
    EACH(connect)                                                                                                      \
    EACH(diff)                                                                                                         \
    EACH(undo)                                                                                                         \
    EACH(apply)                                                                                                        \
    EACH(discard)                                                                                                      \
    EACH(snapshots)                                                                                                    \
    EACH(tool)                                                                                                         \
    EACH(mcp)                                                                                                          \
    EACH(template)                                                                                                     \
    EACH(project)                                                                                                      \
    EACH(audit)                                                                                                        \
    EACH(link)                                                                                                         \
    EACH(simctl)                                                                                                       \
    EACH(simctl_bridge)                                                                                                \
    EACH(git_ssh)                                                                                                      \
    EACH(git_sign)                                                                                                     \
    EACH(git_bridge)                                                                                                   \
    EACH(fleet)                                                                                                        \
    EACH(ssh_config)                                                                                                   \
    EACH(status)                                                                                                       \
    EACH(verify)                                                                                                       \
    EACH(doctor)                                                                                                       \
    EACH(build)                                                                                                        \
    EACH(completions)                                                                                                  \
    EACH(complete)                                                                                                     \
    EACH(setup)                                                                                                        \
    EACH(uninstall)

#define DECLARE(name) extern const Command command_##name;
#define LIST(name) &command_##name,

COMMANDS(DECLARE)
static const Command *const commands[] = {COMMANDS(LIST) NULL};

static const Option options[] = {{"version", 0, NULL, "print the version"}, {0}};

const Command command_root = {
    .name = "sandvault",
    .usage = "COMMAND [OPTIONS]",
    .summary = "run a coding agent in a project, away from your other files and your keys",
    .details = "Every command takes --help.",
    .examples = "sandvault claude\nsandvault shell\nsandvault run -- make test",
    .options = {options},
    .subcommands = commands,
    .find_other = agent_find_command,
    .early_options = &command_claude, // an agent takes every option that any session does
};
