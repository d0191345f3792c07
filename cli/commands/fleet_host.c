// The subcommands of `fleet` that run on a host. `join` and `accept` RUN AS ROOT; cli/admin/fleet_host.h does the work.
#include <unistd.h>

#include "cli/admin/fleet_files.h"
#include "cli/admin/fleet_host.h"
#include "cli/admin/install.h"
#include "cli/commands/fleet.h"
#include "cli/fleet/envelope.h"
#include "cli/ui/output.h"
#include "lib/base/file.h"

static int join(const Arguments *arguments, Error *error) {
    const char *given = arguments_word(arguments, 0);
    unsigned char key[FLEET_KEY_BYTES];
    if (!fleet_key_parse(given, key)) {
        error_set(error, "'%s' is not a key, as `sandvault fleet key` prints it", given);
        return COMMAND_FAILED;
    }
    // Written out again, since keys are compared as text and it may have come in capitals.
    char signer[FLEET_KEY_SIZE];
    sodium_bin2hex(signer, sizeof signer, key, sizeof key);
    if (!install_require_root("fleet join", error))
        return COMMAND_FAILED;
    bool changed = false;
    if (!fleet_host_join(signer, &changed, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "This host %s trusts %s.", changed ? "now" : "already", signer);
    return 0;
}

static int accept_envelope(const Arguments *arguments, Error *error) {
    if (!install_require_root("fleet accept", error))
        return COMMAND_FAILED;
    if (isatty(STDIN_FILENO)) {
        error_set(error, "the bundle comes on standard input: fleet accept <BUNDLE");
        return COMMAND_FAILED;
    }
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(STDIN_FILENO, ENVELOPE_MAX_BYTES, &bytes, error))
        return COMMAND_FAILED;
    AUTO_JSON *outcome = fleet_host_accept(&bytes, error);
    if (!outcome)
        return COMMAND_FAILED;
    output_json(outcome);
    return 0;
}

static int describe(const Arguments *arguments, Error *error) {
    AUTO_JSON *facts = fleet_host_describe();
    output_json(facts);
    return 0;
}

const Command fleet_join = {
    .name = "join",
    .usage = "KEY",
    .summary = "on a host, as root: take ceilings that are signed with this key",
    .details = "`fleet provision` does this for you. To stop trusting a key, remove its line from " FLEET_SIGNERS ".",
    .examples = "sudo sandvault fleet join \"$(cat operator.pub)\"",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = join,
};

const Command fleet_accept = {
    .name = "accept",
    .usage = "<BUNDLE",
    .summary = "on a host, as root: check a signed bundle, and install its ceiling and secrets",
    .details = "`fleet push-policy` does this for you. One that is unsigned, altered, older or for another host is\n"
               "refused, and nothing changes.",
    .examples = "sudo sandvault fleet accept <build1.bundle",
    .is_local = true,
    .run = accept_envelope,
};

const Command fleet_describe = {
    .name = "describe",
    .usage = "",
    .summary = "on a host: print, as JSON, what `fleet status` shows of it",
    .examples = "sandvault fleet describe",
    .options = {json_options},
    .run = describe,
};
