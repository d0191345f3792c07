#include "cli/fleet/provision.h"

#include <fcntl.h>

#include "cli/fleet/call.h"
#include "cli/fleet/envelope.h"
#include "cli/fs/agent_paths.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

// Its input is the installer's size, the installer, a line of its arguments, and the package. `read` and `dd bs=1`
// take no more from a pipe than they need, so each leaves the rest for the next.
#define BOOTSTRAP_SCRIPT                                                                                               \
    CALL_SCRIPT("set -ef; D=$(mktemp -d); trap \"rm -rf $D\" EXIT; read -r size; "                                     \
                "dd bs=1 count=$size of=$D/provision.sh 2>/dev/null; read -r digest key users; "                       \
                "cat >$D/package; "                                                                                    \
                "$R /bin/sh $D/provision.sh $D/package $digest $key ${users:-$(id -un)}")

#define GZIP_MAGIC "\x1f\x8b"
#define DEB_MAGIC "!<arch>\n"

enum { PACKAGE_MAX_BYTES = 512 << 20 };

static bool write_input(const Provision *provision, const char *package, Buffer *input, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!agent_paths_read(package, PACKAGE_MAX_BYTES, &bytes, error))
        return false;
    if (!text_starts_with(buffer_text(&bytes), GZIP_MAGIC) && !text_starts_with(buffer_text(&bytes), DEB_MAGIC))
        return error_set(error, "%s is neither a .tar.gz nor a .deb; `make dist` builds a tarball", package);
    char digest[ENVELOPE_DIGEST_SIZE];
    envelope_digest(&bytes, digest);
    const EmbeddedFile *installer = embedded_find("pkg/ansible/roles/sandvault/files/provision.sh");
    text_append(input, "%zu\n%s%s %s\n", installer->size, installer->text, digest, provision->key_and_users);
    buffer_append(input, bytes.data, bytes.length);
    return true;
}

bool provision_prepare(const char *package, const StringList *users, Provision *provision, Error *error) {
    // The script splits the names at spaces, so each must be a plain one.
    for (size_t i = 0; i < users->count; i++)
        if (!destination_set_user(&(Destination){0}, users->items[i], error))
            return false;
    AUTO_SIGNER Signer signer = {0};
    if (!signer_load(&signer, error))
        return false;
    AUTO_FREE char *names = list_join(users, " ");
    provision->key_and_users = string_format("%s %s", signer.key, names);
    provision->package = package;
    if (!package)
        return true;
    return write_input(provision, package, &provision->input, error);
}

bool provision_host(const Host *host, json_t *row, const void *context, Error *error) {
    const Provision *provision = context;
    const Buffer *input = &provision->input;
    AUTO_BUFFER Buffer own_input = {0};
    if (!provision->package) {
        if (!host->package)
            return error_set(error, "name a package with --package, or with sandvault_package in the inventory");
        if (!write_input(provision, host->package, &own_input, error))
            return false;
        input = &own_input;
    }
    AUTO_JSON *answer = call_for_object(&host->destination, BOOTSTRAP_SCRIPT, input, error);
    if (!answer)
        return false;
    json_object_set_new(row, "changed", json_boolean(json_is_true_at(answer, "changed")));
    json_object_set_new(row, "version", json_sprintf("%.64s", json_text_at(answer, "version")));
    return true;
}

void provision_free(Provision *provision) {
    memory_release(&provision->key_and_users);
    buffer_free(&provision->input);
}
