#include "helper/supervisor/login_store.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/text.h"

#define AGENT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    FORMAT = 1, // the first field of what is sealed
    MAX_LOGIN_BYTES = 128 << 10,
    MAX_AGENT_BYTES = 64,
    LOGINS_PER_CALLER = 32,
};

// The name becomes part of a file's name.
bool login_store_check_agent(const char *agent, Error *error) {
    size_t length = strspn(agent, AGENT_CHARACTERS);
    if (length == 0 || length > MAX_AGENT_BYTES || agent[length])
        return error_set(error, "'%.80s' is not an agent's name: up to %d letters, digits, - and _", agent,
                         MAX_AGENT_BYTES);
    return true;
}

static char *path_of(const SecretStore *store, const char *agent) {
    return string_format("%s/%s" LOGIN_SUFFIX, store->folder, agent);
}

bool login_store_has(const SecretStore *store, const char *agent) {
    AUTO_FREE char *path = path_of(store, agent);
    return access(path, F_OK) == 0;
}

void login_store_agents(const SecretStore *store, StringList *agents) {
    AUTO_FOLDER DIR *folder = opendir(store->folder);
    for (const char *name = folder_next(folder); name; name = folder_next(folder))
        if (text_ends_with(name, LOGIN_SUFFIX))
            list_adopt(agents, string_format("%.*s", (int)(strlen(name) - strlen(LOGIN_SUFFIX)), name));
    list_sort(agents);
}

// The file of the refresh lock stays. If it went, two sessions could each hold a lock, on the old file and on a new
// one.
bool login_store_remove(const SecretStore *store, const char *agent, Error *error) {
    if (!login_store_check_agent(agent, error))
        return false;
    AUTO_CLOSE int folder = secret_store_lock(store, error);
    if (folder < 0)
        return false;
    AUTO_FREE char *path = path_of(store, agent);
    if (unlink(path) != 0)
        return error_errno(error, "cannot remove the login for %s", agent);
    return true;
}

bool login_store_open(const SecretStore *store, const char *agent, SealedFile *file, Error *error) {
    if (!login_store_check_agent(agent, error))
        return false;
    AUTO_FREE char *name = string_format("%s" LOGIN_SUFFIX, agent);
    return sealed_file_open(store, name, file, error);
}

bool login_store_read(const SealedFile *file, StoredLogin *login, Error *error) {
    AUTO_MESSAGE Message plain = {0};
    if (!sealed_file_read(file, MAX_LOGIN_BYTES, &plain.body, error))
        return false;
    if (wire_get_number(&plain, UINT64_MAX) != FORMAT) {
        error_set(error, "%s was stored by a later release of sandvault", file->name);
        return false;
    }
    login->session = string_copy(wire_get_text(&plain));
    login->made = wire_get_number(&plain, INT64_MAX);
    login->url = string_copy(wire_get_text(&plain));
    wire_get_list(&plain, &login->hosts);
    login->token_url = string_copy(wire_get_text(&plain));
    login->has_ended = wire_get_number(&plain, 1);
    login_tokens_get(&plain, &login->tokens);
    return wire_finish(&plain, error);
}

bool login_store_look(const SecretStore *store, const char *agent, StoredLogin *login, Error *error) {
    AUTO(sealed_file_free) SealedFile file = {0};
    if (!login_store_open(store, agent, &file, error))
        return false;
    return login_store_read(&file, login, error);
}

static bool write_login(const SealedFile *file, int folder, const StoredLogin *login, Error *error) {
    AUTO_MESSAGE Message plain = {0};
    wire_put_number(&plain, FORMAT);
    wire_put_text(&plain, login->session);
    wire_put_number(&plain, login->made);
    wire_put_text(&plain, login->url);
    wire_put_list(&plain, &login->hosts);
    wire_put_text(&plain, login->token_url);
    wire_put_number(&plain, login->has_ended);
    login_tokens_put(&plain, &login->tokens);
    if (plain.body.length > MAX_LOGIN_BYTES)
        return error_set(error, "the login is over the limit of %d bytes", MAX_LOGIN_BYTES);
    return sealed_file_write(file, folder, &plain.body, error);
}

bool login_store_add(const SealedFile *file, const StoredLogin *login, Error *error) {
    AUTO_CLOSE int folder = secret_store_lock(file->store, error);
    if (folder < 0)
        return false;
    AUTO_LIST StringList agents = {0};
    login_store_agents(file->store, &agents);
    if (agents.count >= LOGINS_PER_CALLER && faccessat(folder, file->name, F_OK, 0) != 0)
        return error_set(error, "you have reached the limit of %d stored logins; log out of one first",
                         LOGINS_PER_CALLER);
    return write_login(file, folder, login, error);
}

bool login_store_update(const SealedFile *file, const StoredLogin *login, Error *error) {
    AUTO_CLOSE int folder = secret_store_lock(file->store, error);
    if (folder < 0)
        return false;
    AUTO_STORED_LOGIN StoredLogin present = {0};
    if (!login_store_read(file, &present, error))
        return error->code == ENOENT;
    if (strcmp(present.session, login->session) != 0)
        return true;
    return write_login(file, folder, login, error);
}

int login_store_lock_refresh(const SealedFile *file, Error *error) {
    AUTO_FREE char *path = string_format("%s/%s.lock", file->store->folder, file->name);
    return lock_open(AT_FDCWD, path, O_WRONLY | O_CREAT, LOCK_EX | LOCK_NB, error);
}

void stored_login_free(StoredLogin *login) {
    memory_release(&login->session);
    memory_release(&login->url);
    list_free(&login->hosts);
    memory_release(&login->token_url);
    login_tokens_free(&login->tokens);
}
