// `sandvault fleet run`: `sandvault run --host` for each host.
#include <stdio.h>
#include <string.h>

#include "cli/commands/fleet.h"
#include "cli/fleet/fanout.h"
#include "cli/remote/client.h"
#include "cli/session/session.h"

extern const Command command_run;

static bool run_on_host(const Host *host, json_t *row, const void *context, Error *error) {
    const Arguments *given = context;
    AUTO(arguments_free) Arguments arguments = {.command = &command_run, .root = given->root};
    list_extend(&arguments.rest, &given->rest);
    // `run` has a --json of its own, and this one is the fleet's.
    for (size_t i = 0; i < given->names.count; i++) {
        if (strcmp(given->names.items[i], "json") != 0) {
            list_add(&arguments.names, given->names.items[i]);
            list_add(&arguments.values, given->values.items[i]);
        }
    }
    int status = remote_run_at(&host->destination, &arguments, error);
    if (status == COMMAND_FAILED) {
        json_object_set_new(row, "exit", json_null());
        return false;
    }
    json_object_set_new(row, "exit", json_integer(status));
    if (status != 0)
        return error_set(error, "exit status %d", status);
    return true;
}

static int run(const Arguments *arguments, Error *error) {
    if (arguments->rest.count == 0) {
        error_set(error, "there is no command to run; see: sandvault fleet run --help");
        return COMMAND_FAILED;
    }
    // A wrong flag is refused once here, and not by each host.
    AUTO_POLICY Policy checked = {0};
    if (!policy_add_flags(&checked, arguments, error))
        return COMMAND_FAILED;
    Fanout fanout = {.job = run_on_host, .context = arguments, .has_output = true};
    AUTO_JSON *rows = fanout_run(arguments, &fanout, error);
    if (!rows)
        return COMMAND_FAILED;
    if (ferror(stdout)) {
        error_set(error, "cannot write the hosts' output");
        return COMMAND_FAILED;
    }
    return fanout_report(arguments, rows, NULL);
}

const Command fleet_run = {
    .name = "run",
    .usage = "-i INVENTORY [OPTIONS] [--] CMD...",
    .summary = "run one command in a sandbox on each host",
    .details = "It is `sandvault run --host` for each: the project is sent, unless -C names a folder there. The\n"
               "command has no input. Its lines are shown after the host's name, or with --json are in the row.",
    .examples = "sandvault fleet run -i hosts.ini -- make test\n"
                "sandvault fleet run -i hosts.ini -l mac -C work/app --json -- git status --short",
    .options = {fanout_options, session_options, policy_options},
    .takes_rest = true,
    .first_word_starts_rest = true,
    .is_local = true,
    .run = run,
};
