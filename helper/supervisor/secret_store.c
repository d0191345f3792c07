#include "helper/supervisor/secret_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"

// A file is this heading, a nonce, and a sealed message: URL, time, value.
#define HEADING "sandvault-secret 1\n"

enum {
    HEADING_SIZE = sizeof HEADING - 1,
    KEY_BYTES = crypto_aead_xchacha20poly1305_ietf_KEYBYTES,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    MAX_FILE_BYTES = 2 * SECRET_MAX_BYTES,
    MAX_NAME_BYTES = 200,
};

typedef const unsigned char *Bytes;

// The name becomes a file's name. As a variable's name, it can hold no slash and no dot.
static bool check_name(const char *name, Error *error) {
    if (!key_check_variable(name, NULL, error))
        return false;
    if (strlen(name) > MAX_NAME_BYTES)
        return error_set(error, "a name may have at most %d bytes", MAX_NAME_BYTES);
    return true;
}

static bool create_key(int fd, Buffer *key, Error *error) {
    randombytes_buf(buffer_reserve(key, KEY_BYTES), KEY_BYTES);
    buffer_commit(key, KEY_BYTES);
    if (!descriptor_write_all(fd, key->data, KEY_BYTES))
        return error_errno(error, "cannot save the secret store's key");
    if (fsync(fd) != 0)
        return error_errno(error, "cannot save the secret store's key to disk");
    return true;
}

// The first use makes the key. The lock keeps two supervisors from each making their own.
static bool read_key(const SecretStore *store, Buffer *key, Error *error) {
    if (sodium_init() < 0)
        return error_set(error, "cannot start libsodium");
    AUTO_CLOSE int fd = store->open_key(error);
    if (fd < 0)
        return false;
    if (flock(fd, LOCK_EX) != 0)
        return error_errno(error, "cannot lock the secret store's key");
    if (!file_read_descriptor(fd, KEY_BYTES, key, error))
        return false;
    if (key->length == 0)
        return create_key(fd, key, error);
    if (key->length != KEY_BYTES)
        return error_set(error, "the secret store's key is damaged; root can remove it");
    return true;
}

// The cipher's associated data, which ties a file to its name and its owner.
static char *binding_of(const SecretStore *store, const char *name) {
    return string_format(HEADING "%s\n%s", name, store->owner);
}

static bool refuse_missing(const char *name, Error *error) {
    error_set(error, "no secret named %s is stored; see: sandvault secret list", name);
    error->code = ENOENT;
    return false;
}

static void seal(const Buffer *key, const char *binding, const Buffer *plain, Buffer *file) {
    unsigned char nonce[NONCE_BYTES];
    randombytes_buf(nonce, sizeof nonce);
    buffer_append_text(file, HEADING);
    buffer_append(file, nonce, sizeof nonce);
    crypto_aead_xchacha20poly1305_ietf_encrypt((unsigned char *)buffer_reserve(file, plain->length + TAG_BYTES), NULL,
                                               (Bytes)plain->data, plain->length, (Bytes)binding, strlen(binding), NULL,
                                               nonce, (Bytes)buffer_text(key));
    buffer_commit(file, plain->length + TAG_BYTES);
}

static bool unseal(const Buffer *key, const char *binding, const Buffer *file, Buffer *plain) {
    if (file->length < HEADING_SIZE + NONCE_BYTES + TAG_BYTES || !text_starts_with(file->data, HEADING))
        return false;
    Bytes nonce = (Bytes)file->data + HEADING_SIZE;
    size_t size = file->length - HEADING_SIZE - NONCE_BYTES;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt((unsigned char *)buffer_reserve(plain, size), NULL, NULL,
                                                   nonce + NONCE_BYTES, size, (Bytes)binding, strlen(binding), nonce,
                                                   (Bytes)buffer_text(key)) != 0)
        return false;
    buffer_commit(plain, size - TAG_BYTES);
    return true;
}

int secret_store_lock(const SecretStore *store, Error *error) {
    mkdir(store->folder, 0700);
    int folder = lock_open(AT_FDCWD, store->folder, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    if (folder < 0) {
        errno = error->code;
        error_errno(error, "cannot open the secret store %s (`sudo sandvault setup` makes it)", store->folder);
    }
    return folder;
}

static bool check_room(const SecretStore *store, const char *name, Error *error) {
    AUTO_LIST StringList names = {0};
    secret_store_names(store, &names);
    if (names.count >= SECRETS_PER_CALLER && !list_contains(&names, name))
        return error_set(error, "you have reached the limit of %d stored secrets; remove one first",
                         SECRETS_PER_CALLER);
    return true;
}

bool secret_store_set(const SecretStore *store, const char *name, const char *url, const char *value, Error *error) {
    if (!check_name(name, error))
        return false;
    if (!key_check_url(url, NULL, error))
        return false;
    if (!secret_check_value(value, error))
        return false;
    AUTO_BUFFER Buffer key = {0}, file = {0};
    if (!read_key(store, &key, error))
        return false;
    AUTO_CLOSE int folder = secret_store_lock(store, error);
    if (folder < 0)
        return false;
    if (!check_room(store, name, error))
        return false;
    AUTO_MESSAGE Message plain = {0};
    wire_put_text(&plain, url);
    wire_put_number(&plain, (uint64_t)time(NULL));
    wire_put_text(&plain, value);
    AUTO_FREE char *binding = binding_of(store, name);
    seal(&key, binding, &plain.body, &file);
    return file_replace(folder, name, file.data, file.length, 0600, error);
}

bool secret_store_get(const SecretStore *store, const char *name, StoredSecret *secret, Error *error) {
    if (!check_name(name, error))
        return false;
    AUTO_FREE char *path = string_format("%s/%s", store->folder, name);
    AUTO_BUFFER Buffer key = {0}, file = {0};
    if (!file_read(AT_FDCWD, path, MAX_FILE_BYTES, &file, error)) {
        if (error->code == ENOENT)
            return refuse_missing(name, error);
        return false;
    }
    if (!read_key(store, &key, error))
        return false;
    AUTO_FREE char *binding = binding_of(store, name);
    if (!unseal(&key, binding, &file, &secret->storage.body))
        return error_set(error,
                         "the stored secret %s is damaged, or was sealed with another key; store it again with "
                         "`sandvault secret set`",
                         name);
    secret->url = wire_get_text(&secret->storage);
    secret->saved = wire_get_number(&secret->storage, INT64_MAX);
    secret->value = wire_get_text(&secret->storage);
    return wire_finish(&secret->storage, error);
}

bool secret_store_remove(const SecretStore *store, const char *name, Error *error) {
    if (!check_name(name, error))
        return false;
    AUTO_FREE char *path = string_format("%s/%s", store->folder, name);
    if (unlink(path) == 0)
        return true;
    if (errno == ENOENT)
        return refuse_missing(name, error);
    return error_errno(error, "cannot remove the secret %s", name);
}

void secret_store_names(const SecretStore *store, StringList *names) {
    AUTO_FOLDER DIR *folder = opendir(store->folder);
    // The check leaves out a draft that a crash left behind.
    for (const char *name = folder_next(folder); name; name = folder_next(folder))
        if (check_name(name, &(Error){0}))
            list_add(names, name);
    list_sort(names);
}

bool sealed_file_open(const SecretStore *store, const char *name, SealedFile *file, Error *error) {
    AUTO_BUFFER Buffer key = {0};
    if (!read_key(store, &key, error))
        return false;
    *file = (SealedFile){.store = store, .name = string_copy(name)};
    crypto_generichash((unsigned char *)buffer_reserve(&file->key, KEY_BYTES), KEY_BYTES, (Bytes)name, strlen(name),
                       (Bytes)buffer_text(&key), KEY_BYTES);
    buffer_commit(&file->key, KEY_BYTES);
    return true;
}

bool sealed_file_read(const SealedFile *file, size_t limit, Buffer *plain, Error *error) {
    AUTO_FREE char *path = string_format("%s/%s", file->store->folder, file->name);
    AUTO_BUFFER Buffer sealed = {0};
    if (!file_read(AT_FDCWD, path, limit + HEADING_SIZE + NONCE_BYTES + TAG_BYTES, &sealed, error))
        return false;
    AUTO_FREE char *binding = binding_of(file->store, file->name);
    if (!unseal(&file->key, binding, &sealed, plain))
        return error_set(error, "%s is damaged, or was sealed with another key", file->name);
    return true;
}

bool sealed_file_write(const SealedFile *file, int folder, const Buffer *plain, Error *error) {
    AUTO_FREE char *binding = binding_of(file->store, file->name);
    AUTO_BUFFER Buffer sealed = {0};
    seal(&file->key, binding, plain, &sealed);
    if (!file_replace(folder, file->name, sealed.data, sealed.length, 0600, error))
        return false;
    // Otherwise a power cut could bring the old file back. Not every file system can do this, so it may fail.
    fsync(folder);
    return true;
}

void sealed_file_free(SealedFile *file) {
    memory_release(&file->name);
    buffer_free(&file->key);
}

void stored_secret_free(StoredSecret *secret) {
    wire_free(&secret->storage);
}
