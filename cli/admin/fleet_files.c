// RUNS AS ROOT, in `fleet join` and `fleet accept`. `fleet describe` also calls the readers, as any user.
#include "cli/admin/fleet_files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/text.h"

enum { FILE_MAX_BYTES = 1 << 16, RECEIPT_VERSION = 1 };

int fleet_files_lock(Error *error) {
    if (mkdir(FLEET_FOLDER, 0755) != 0 && errno != EEXIST) {
        error_errno(error, "cannot open %s (`sudo sandvault setup` comes first)", FLEET_FOLDER);
        return -1;
    }
    // A file that only root can open. Anyone could lock the folder itself, and so keep a new ceiling out.
    return lock_open(AT_FDCWD, FLEET_FOLDER "/lock", O_RDWR | O_CREAT, LOCK_EX, error);
}

bool fleet_files_read_keys(const char *path, StringList *keys, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, FILE_MAX_BYTES, &text, error))
        return error->code == ENOENT;
    list_split(keys, buffer_text(&text), '\n');
    for (size_t i = 0; i < keys->count; i++) {
        char *line = keys->items[i];
        line[strcspn(line, " \t\r")] = '\0';
    }
    return true;
}

// Writes the file as `text`, and then `key` on a line of its own.
static bool write_with_key(const char *path, Buffer *text, const char *key, bool *changed, Error *error) {
    if (text->length > 0 && !text_ends_with(text->data, "\n"))
        buffer_append_text(text, "\n");
    text_append(text, "%s\n", key);
    if (!file_replace(AT_FDCWD, path, text->data, text->length, 0644, error))
        return false;
    *changed = true;
    return true;
}

bool fleet_files_set_key(const char *path, const char *key, bool *changed, Error *error) {
    AUTO_LIST StringList keys = {0};
    if (!fleet_files_read_keys(path, &keys, error))
        return false;
    if (list_contains(&keys, key))
        return true;
    AUTO_BUFFER Buffer text = {0};
    return write_with_key(path, &text, key, changed, error);
}

bool fleet_files_add_key(const char *path, const char *key, bool *changed, Error *error) {
    AUTO_LIST StringList keys = {0};
    if (!fleet_files_read_keys(path, &keys, error))
        return false;
    if (list_contains(&keys, key))
        return true;
    // Read again whole, to keep what the administrator has written after each key.
    AUTO_BUFFER Buffer text = {0};
    if (keys.count > 0 && !file_read(AT_FDCWD, path, FILE_MAX_BYTES, &text, error))
        return false;
    return write_with_key(path, &text, key, changed, error);
}

json_t *fleet_files_read_receipt(Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, FLEET_RECEIPT, FILE_MAX_BYTES, &text, error))
        return error->code == ENOENT ? json_object() : NULL;
    AUTO_JSON *receipt = json_loads(buffer_text(&text), 0, NULL);
    // A damaged one is not taken for a missing one, since any old envelope would then be accepted.
    if (json_integer_at(receipt, "version") != RECEIPT_VERSION) {
        error_set(error, "%s is damaged, or from a newer sandvault; look at it, then remove it", FLEET_RECEIPT);
        return NULL;
    }
    return TAKE(receipt);
}

bool fleet_files_write_receipt(uint64_t serial, const char *envelope_digest, const char *policy_digest, Error *error) {
    // The digests are hexadecimal, so they need no escaping.
    AUTO_FREE char *text =
        string_format("{\"version\": %d, \"serial\": %llu, \"bundle\": \"%s\", \"policy\": \"%s\"}\n", RECEIPT_VERSION,
                      (unsigned long long)serial, envelope_digest, policy_digest);
    return file_replace(AT_FDCWD, FLEET_RECEIPT, text, strlen(text), 0644, error);
}
