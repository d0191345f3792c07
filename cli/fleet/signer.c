#include "cli/fleet/signer.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/lock.h"

static bool ensure_seed(const char *path, Error *error) {
    struct stat status;
    if (stat(path, &status) == 0) {
        if (status.st_mode & (S_IRWXG | S_IRWXO))
            return error_set(error, "%s is open to others; run: chmod 600 %s", path, path);
        return true;
    }
    if (errno != ENOENT)
        return error_errno(error, "cannot open %s", path);
    if (!fleet_seed_create(path, 0600, error))
        return false;
    output_notice("made your fleet's signing key, %s; keep a copy", path);
    return true;
}

bool signer_load(Signer *signer, Error *error) {
    const char *folder = caller_config_folder();
    if (!caller_make_folders(folder, error))
        return false;
    // Without it, two first uses at once would each make a key, and hosts could come to trust the one that was lost.
    // A failure is passed over, since the key must still serve in a folder that cannot be locked.
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, LOCK_EX, &(Error){0});
    (void)lock;
    AUTO_FREE char *path = string_format("%s/fleet.key", folder);
    if (!ensure_seed(path, error))
        return false;
    unsigned char seed[FLEET_KEY_BYTES];
    if (!fleet_seed_read(path, seed, error))
        return false;
    unsigned char key[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_seed_keypair(key, signer->secret, seed);
    memory_wipe(seed, sizeof seed);
    sodium_bin2hex(signer->key, sizeof signer->key, key, sizeof key);
    return true;
}

void signer_wipe(Signer *signer) {
    memory_wipe(signer, sizeof *signer);
}
