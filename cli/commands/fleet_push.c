// `sandvault fleet push-policy` and `fleet key`. cli/fleet/push_policy.h does the work.
#include "cli/commands/fleet.h"
#include "cli/fleet/ceiling_file.h"
#include "cli/fleet/push_policy.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/ui/output.h"

enum { HOST_TIMEOUT_MS = 2 * 60 * 1000 };

static int push_policy(const Arguments *arguments, Error *error) {
    AUTO_POLICY_PUSH PolicyPush push = {0};
    if (!ceiling_file_read(arguments_word(arguments, 0), &push.policy, error))
        return COMMAND_FAILED;
    if (!push_policy_read_secrets(arguments, &push, error))
        return COMMAND_FAILED;
    if (!signer_load(&push.signer, error))
        return COMMAND_FAILED;
    const char *output = arguments_value(arguments, "output");
    if (output) {
        push.output_folder = agent_paths_resolve(output, error);
        if (!push.output_folder)
            return COMMAND_FAILED;
        if (!caller_make_folders(push.output_folder, error))
            return COMMAND_FAILED;
    }
    Fanout fanout = {.job = push_policy_to_host, .context = &push, .timeout_ms = HOST_TIMEOUT_MS};
    AUTO_JSON *rows = fanout_run(arguments, &fanout, error);
    if (!rows)
        return COMMAND_FAILED;
    const char *const columns[] = {"host", "ok", output ? "bundle" : "changed", "error", NULL};
    return fanout_report(arguments, rows, columns);
}

static int print_key(const Arguments *arguments, Error *error) {
    AUTO_SIGNER Signer signer = {0};
    if (!signer_load(&signer, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "%s", signer.key);
    return 0;
}

static const Option options[] = {
    {"secret", 0, "NAME=URL", "a secret for every enrolled user, for this URL alone; its value is $NAME"},
    {"no-secrets", 0, NULL, "remove the hosts' organisation secrets"},
    {"output", 'o', "DIR", "write each host's bundle here, for `fleet accept`, and send nothing"},
    {0},
};

const Command fleet_push_policy = {
    .name = "push-policy",
    .usage = "-i INVENTORY [OPTIONS] CEILING",
    .summary = "sign a ceiling and install it on each host, with the organisation's secrets",
    .details = "It needs root or sudo there. The secrets given replace all that a host has; with none, it keeps them.\n"
               "Running sessions keep the ceiling that they started under.",
    .examples = "sandvault fleet push-policy -i hosts.ini ceiling.json\n"
                "sandvault fleet push-policy -i hosts.ini ceiling.json --secret API_KEY=https://api.example.com",
    .options = {fanout_options, options},
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = push_policy,
};

const Command fleet_key = {
    .name = "key",
    .usage = "",
    .summary = "print the public half of the key with which you sign ceilings",
    .details = "The key is made on first use, as fleet.key in your sandvault configuration folder.",
    .examples = "sandvault fleet key >operator.pub",
    .is_local = true,
    .run = print_key,
};
