// sandvault login and logout: one subscription login for an agent, which serves every project and stays outside them.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/agents.h"
#include "cli/fs/programs.h"
#include "cli/fs/variables.h"
#include "cli/policy/preset.h"
#include "cli/project/logouts.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/policy/agent.h"
#include "lib/policy/login.h"

// What a preset lets the client read stays, since it may need that to start.
static void drop_explicit(RuleList *rules) {
    for (size_t i = rules->count; i-- > 0;)
        if (layer_is_explicit(rules->items[i].layer))
            rules_remove(rules, &rules->items[i]);
}

// The client gets its program and the network, and nothing of the caller's: no settings, key, folder or socket.
static void drop_grants(Session *session, const LoginRules *rules) {
    Policy *policy = &session->loaded.policy;
    rules_free(&policy->carry);
    rules_free(&policy->tools);
    rules_free(&policy->files.write);
    drop_explicit(&policy->files.read);
    rules_free(&policy->files.sockets);
    rules_free(&policy->files.devices);
    rules_free(&policy->git.remotes);
    policy->git.sign = (Setting){0};
    policy->simulator = (Setting){0};
    session->without_dotfiles = true;
    rules_free(&policy->network.publish);
    for (size_t i = policy->secrets.count; i-- > 0;)
        if (strcmp(policy->secrets.items[i].name, rules->secret) != 0)
            policy_remove_secret(policy, policy->secrets.items[i].name);
}

// The preset's other arguments are for working in a project.
static void drop_arguments(Policy *policy) {
    rules_remove(&policy->agent, rules_find(&policy->agent, "arguments"));
    rules_remove(&policy->agent, rules_find(&policy->agent, "when"));
}

static bool publish_ports(Policy *policy, const LoginRules *rules, Error *error) {
    Layer layer = rules_find(&policy->agent, "login")->layer;
    for (size_t i = 0; i < json_array_size(rules->ports); i++)
        if (!policy_add(policy, "network.publish", json_string_value(json_array_get(rules->ports, i)), layer, error))
            return false;
    return true;
}

// Takes what an agent could write, such as a project's .venv/bin, off our PATH, from which the session's is made.
static void clean_path(void) {
    const char *callers = getenv("PATH");
    AUTO_FREE char *variable = string_format("PATH=%s", callers ? callers : "");
    AUTO_LIST StringList clean = {0};
    variables_clean((const char *const[]){variable, NULL}, &clean);
    const char *path = variables_get(&clean, "PATH");
    setenv("PATH", path ? path : "", 1);
}

// A client that an agent had written could log the person in to an account of that agent's, in every project.
static bool check_client(const Session *session, Error *error) {
    clean_path();
    AUTO_LIST StringList folders = {0};
    list_split(&folders, getenv("PATH"), ':');
    list_extend(&folders, &session->program_folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *candidate = path_join(folders.items[i], session->launch.command.items[0]);
        if (access(candidate, X_OK) != 0)
            continue;
        AUTO_FREE char *client = program_find(candidate, error);
        return client != NULL;
    }
    // The session says how to install it.
    return true;
}

static bool prepare_login(Session *session, Error *error) {
    Policy *policy = &session->loaded.policy;
    LoginRules rules;
    if (!login_rules_find(policy, &rules))
        return error_set(error, "the preset %s has no agent.login; `sandvault login` is for claude and codex",
                         session->preset);
    session->options.ephemeral = true;
    drop_grants(session, &rules);
    drop_arguments(policy);
    if (!publish_ports(policy, &rules, error))
        return false;
    if (!agent_set_command(session, error))
        return false;
    if (!check_client(session, error))
        return false;
    agent_add_words(&session->launch.command, rules.arguments);
    list_extend(&session->launch.command, &session->arguments->rest);
    return agent_ask_for_login(session, LOGIN_TO_MAKE, error);
}

// Whether the stored login is the one that this session made.
static bool ask_whether_stored(const Session *session, bool *is_stored, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    AUTO_MESSAGE Message request = {.type = REQUEST_LOGIN_MAKER};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&request, session->preset);
    if (!service_call(&service, &request, &reply, error))
        return false;
    *is_stored = strcmp(wire_get_text(&reply), session->service.id) == 0;
    return wire_finish(&reply, error);
}

// A short form, such as "cl", stands for its agent. Any other name is taken for a preset's.
static const char *name_agent(const Arguments *arguments) {
    const char *typed = arguments_word(arguments, 0);
    for (const Command *const *command = arguments->root->subcommands; *command; command++)
        if ((*command)->alias && strcmp((*command)->alias, typed) == 0)
            return (*command)->name;
    return typed;
}

static int log_in(const Arguments *arguments, Error *error) {
    AUTO_SESSION Session session = session_new(arguments);
    session.folder = "/"; // which is in no project, and is never shared
    session.preset = name_agent(arguments);
    session.adjust = prepare_login;
    int status = session_run(&session, error);
    if (status == COMMAND_FAILED)
        return status;
    bool is_stored = false;
    if (!ask_whether_stored(&session, &is_stored, error))
        return COMMAND_FAILED;
    if (is_stored) {
        output_line(stdout, COLOUR_NONE, "Stored the login. `sandvault %s` now uses it in every project.",
                    session.preset);
        return status;
    }
    output_notice("nothing was stored, since %s completed no subscription login; for an API key, see: sandvault secret "
                  "set --help",
                  session.preset);
    return status == 0 ? 1 : status;
}

static bool note_logout(const ProjectList *projects, const char *agent, Error *error) {
    AUTO_POLICY_FILE PolicyFile preset = {0};
    if (!preset_read(agent, NULL, &preset, error))
        return false;
    const json_t *login = json_object_get(json_object_get(preset.source.document, "agent"), "login");
    return !login || logouts_add(projects, agent, login, error);
}

static int log_out(const Arguments *arguments, Error *error) {
    const char *agent = name_agent(arguments);
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    AUTO_MESSAGE Message request = {.type = REQUEST_LOGIN_REMOVE};
    wire_put_text(&request, agent);
    if (!service_call(&service, &request, NULL, error)) {
        if (error->code == ENOENT)
            error_set(error, "no login for %s is stored; see: sandvault secret list", agent);
        return COMMAND_FAILED;
    }
    Error why;
    if (!note_logout(&service.projects, agent, &why))
        output_notice("a project's own login comes back only at its next `sandvault %s`: %s", agent, why.message);
    output_line(stdout, COLOUR_NONE, "Removed the login for %s, from running sessions too.", agent);
    output_line(stdout, COLOUR_DIM, "The vendor was not told. To revoke it there, use your account's settings.");
    return 0;
}

static bool is_any_word(const char *word) {
    return true;
}

// Those of a session's options that mean something with no project.
static const Option login_options[] = {
    {"policy", 0, "FILE", "add a policy file"},
    {"allow", 0, "HOST[:PORT]", "allow a host", "network.allow"},
    {"offline", 0, NULL, "allow no host, which makes the login fail", "network.offline", "true"},
    {"env", 0, "NAME[=VALUE]", "pass a variable in, or set one", "env.pass"},
    {"timeout", 0, "TIME", "give up after this long, such as 10m", "limits.time"},
    {0},
};

const Command command_login = {
    .name = "login",
    .usage = "AGENT [OPTIONS] [ARGS...]",
    .summary = "log in to an agent's subscription once, for every project",
    .details = "Runs the agent's own login in a throwaway session, and keeps the tokens in the secret store. In any\n"
               "project, that agent then gets placeholders. Your login outside is not copied, and the vendor's terms\n"
               "apply. Any option that is not listed here is the agent's, as is all that follows --.",
    .examples = "sandvault login claude\nsandvault login codex --device-auth",
    .options = {login_options, agent_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .takes_rest = true,
    .takes_word = is_any_word,
    .run = log_in,
};

const Command command_logout = {
    .name = "logout",
    .usage = "AGENT",
    .summary = "remove an agent's stored login",
    .details = "Sessions that are running lose it too. The vendor is not told.",
    .examples = "sandvault logout claude",
    .minimum_words = 1,
    .maximum_words = 1,
    .run = log_out,
};
