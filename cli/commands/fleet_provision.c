#include <fcntl.h>
#include <string.h>

#include "cli/commands/fleet.h"
#include "cli/fleet/call.h"
#include "cli/fleet/envelope.h"
#include "cli/fleet/fanout.h"
#include "cli/fs/caller.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

// The input is the installer's size, the installer, a line of its arguments, and the package. `read` and `dd bs=1`
// take no more of a pipe than they need.
#define BOOTSTRAP                                                                                                      \
    CALL_SCRIPT("set -ef; D=$(mktemp -d); trap \"rm -rf $D\" EXIT; read -r size; "                                     \
                "dd bs=1 count=$size of=$D/provision.sh 2>/dev/null; read -r digest key users; "                       \
                "cat >$D/package; "                                                                                    \
                "$R /bin/sh $D/provision.sh $D/package $digest $key ${users:-$(id -un)}")

enum { PACKAGE_MAX_BYTES = 512 << 20 };

typedef struct {
    const char *package; // NULL if each host has its own
    Buffer input;        // for that package
    char *arguments;     // those after the digest
} Supply;

static void supply_free(Supply *supply) {
    buffer_free(&supply->input);
    memory_release(&supply->arguments);
}

static bool write_input(const Supply *supply, const char *package, Buffer *input, Error *error) {
    const EmbeddedFile *installer = embedded_find("pkg/ansible/roles/sandvault/files/provision.sh");
    AUTO_FREE char *path = caller_resolve(package);
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read(AT_FDCWD, path, PACKAGE_MAX_BYTES, &bytes, error))
        return false;
    if (!text_starts_with(buffer_text(&bytes), "\x1f\x8b") && !text_starts_with(buffer_text(&bytes), "!<arch>\n"))
        return error_set(error, "%s is neither a .tar.gz nor a .deb; `make dist` builds a tarball", package);
    text_append(input, "%zu\n%s%s %s\n", installer->size, installer->text,
                envelope_digest(&bytes, (char[ENVELOPE_DIGEST_SIZE]){0}), supply->arguments);
    buffer_append(input, bytes.data, bytes.length);
    return true;
}

static bool provide(const Member *member, json_t *row, const void *context, Error *error) {
    const Supply *supply = context;
    AUTO_BUFFER Buffer own = {0};
    if (!supply->package && !member->package)
        return error_set(error, "name a package with --package, or with sandvault_package in the inventory");
    if (!supply->package && !write_input(supply, member->package, &own, error))
        return false;
    AUTO_JSON *answer = call_for_object(&member->destination, BOOTSTRAP, own.length ? &own : &supply->input, error);
    if (!answer)
        return false;
    json_object_set_new(row, "changed", json_boolean(json_is_true_at(answer, "changed")));
    json_object_set_new(row, "version", json_sprintf("%.64s", json_text_at(answer, "version")));
    return true;
}

static int provision(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList words = {0};
    arguments_values(arguments, "user", &words);
    for (size_t i = 0; i < words.count; i++)
        if (!destination_set_user(&(Destination){0}, words.items[i], error))
            return COMMAND_FAILED;
    AUTO(signer_wipe) Signer signer = {0};
    if (!signer_load(&signer, error))
        return COMMAND_FAILED;
    AUTO_FREE char *users = list_join(&words, " ");
    AUTO(supply_free)
    Supply supply = {arguments_value(arguments, "package"), .arguments = string_format("%s %s", signer.key, users)};
    signer_wipe(&signer);
    if (supply.package && !write_input(&supply, supply.package, &supply.input, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = fanout_run(arguments, &(Fanout){provide, &supply, 900000}, error);
    const char *const columns[] = {"host", "ok", "version", "changed", "error", NULL};
    return rows ? fanout_report(arguments, rows, columns) : COMMAND_FAILED;
}

static const Option options[] = {
    {"package", 'p', "FILE", "a tarball from `make dist`, or a .deb; by default each host's sandvault_package"},
    {"user", 'u', "NAME", "enrol this user; by default, the one that logs in"},
    {0},
};

const Command fleet_provision = {
    .name = "provision",
    .usage = "-i INVENTORY [--package FILE] [OPTIONS]",
    .summary = "install or upgrade sandvault on each host, set it up and verify it",
    .details =
        "It needs root or sudo there. Each host then takes ceilings that you sign. A host that has this package\n"
        "already is not changed, and one where it fails is put back as it was.",
    .examples = "sandvault fleet provision -i hosts.ini --package sandvault-0.1.0-linux-x86_64.tar.gz\n"
                "sandvault fleet provision -i hosts.ini -l debian -p sandvault_0.1.0_amd64.deb -u ana -u ben",
    .options = {fanout_options, options},
    .is_local = true,
    .run = provision,
};
