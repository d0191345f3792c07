// The caller's stored logins: a sealed file for each agent, beside their secrets. No policy can name one as a secret.
#pragma once

#include "helper/supervisor/secret_store.h"
#include "lib/proto/login_tokens.h"

#define AUTO_STORED_LOGIN AUTO(stored_login_free)

// Start one as {0}.
typedef struct {
    char *session; // the ID of the session that made it, which tells it from a later login
    uint64_t made; // seconds since 1970
    // Where its tokens may go: the access token to the first two, and the refresh token to the last.
    char *url;
    StringList hosts;
    char *token_url;
    bool has_ended; // the vendor has refused its refresh token
    LoginTokens tokens;
} StoredLogin;

bool login_store_check_agent(const char *agent, Error *error);
bool login_store_has(const SecretStore *store, const char *agent);
// Sorted.
void login_store_agents(const SecretStore *store, StringList *agents);
// No such login is an error with code ENOENT.
bool login_store_remove(const SecretStore *store, const char *agent, Error *error);

// Only before a session runs. The login need not exist.
bool login_store_open(const SecretStore *store, const char *agent, SealedFile *file, Error *error);
// No such login is an error with code ENOENT.
bool login_store_read(const SealedFile *file, StoredLogin *login, Error *error);
// Those two in one.
bool login_store_look(const SecretStore *store, const char *agent, StoredLogin *login, Error *error);
// Replaces any login of that agent.
bool login_store_add(const SealedFile *file, const StoredLogin *login, Error *error);
// Saves a change to a login. If that has been removed or replaced meanwhile, it stays so, and this is no error.
bool login_store_update(const SealedFile *file, const StoredLogin *login, Error *error);
// The lock that the one session which refreshes the login holds. It never waits: if another has the lock, it returns -1
// and an error with code EWOULDBLOCK.
int login_store_lock_refresh(const SealedFile *file, Error *error);

void stored_login_free(StoredLogin *login);
