#include "helper/supervisor/secrets.h"

#include <errno.h>
#include <string.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/login_store.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"
#include "lib/proto/fleet_secrets.h"

static int open_key(Error *error) {
    AUTO_MESSAGE Message reply = {0};
    if (!supervisor_ask_root(&(Message){.type = MONITOR_SECRET_KEY}, &reply, error))
        return -1;
    return wire_take_descriptor(&reply);
}

const SecretStore *secrets_of_caller(void) {
    static SecretStore store = {.open_key = open_key};
    if (!store.folder) {
        store.folder = string_format(LAYOUT_SECRETS "/%u", (unsigned)supervisor.caller_uid);
        store.owner = string_format("%u %s", (unsigned)supervisor.caller_uid, supervisor.caller_name);
    }
    return &store;
}

bool secrets_find(const char *name, StoredSecret *secret, Error *error) {
    if (secret_store_get(secrets_of_caller(), name, secret, error))
        return true;
    if (error->code != ENOENT)
        return false;
    Error missing = *error;
    if (!fleet_secrets_read(&secret->storage, error))
        return false;
    for (FleetSecret each; fleet_secret_next(&secret->storage, &each);) {
        if (strcmp(each.name, name) != 0)
            continue;
        secret->url = each.url;
        secret->value = each.value;
        secret->is_organisations = true;
        return true;
    }
    *error = missing;
    return false;
}

static bool check_url_against_ceiling(const char *text, Error *error) {
    BaseUrl url;
    if (!base_url_parse(text, &url, error))
        return false;
    AUTO_POLICY Policy ceiling = {0};
    if (!ceiling_read(LAYOUT_CEILING, supervisor.caller_home, &ceiling, error))
        return false;
    return ceiling_check_host(&ceiling, url.host, url.port, error);
}

bool secrets_set(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    const char *url = wire_get_text(request);
    const char *value = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    if (!check_url_against_ceiling(url, error))
        return false;
    if (!secret_store_set(secrets_of_caller(), name, url, value, error))
        return false;
    audit_record(AUDIT_SECRET_SET, json_pack("{s:s, s:o}", "secret", name, "url", json_from_text(url)));
    return true;
}

static void put_listing(Message *reply, const char *name, const char *url, uint64_t saved) {
    wire_put_text(reply, name);
    wire_put_text(reply, url);
    wire_put_number(reply, saved);
}

static void list_logins(Message *reply) {
    AUTO_LIST StringList agents = {0};
    login_store_agents(secrets_of_caller(), &agents);
    for (size_t i = 0; i < agents.count; i++) {
        AUTO_STORED_LOGIN StoredLogin login = {0};
        bool is_usable =
            login_store_look(secrets_of_caller(), agents.items[i], &login, &(Error){0}) && !login.has_ended;
        AUTO_FREE char *name = string_format("%s" LOGIN_SUFFIX, agents.items[i]);
        put_listing(reply, name, is_usable ? login.url : "", login.made);
    }
}

bool secrets_list(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    AUTO_LIST StringList names = {0};
    secret_store_names(secrets_of_caller(), &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STORED_SECRET StoredSecret secret = {0};
        bool opened = secret_store_get(secrets_of_caller(), names.items[i], &secret, &(Error){0});
        put_listing(reply, names.items[i], opened ? secret.url : "", secret.saved);
    }
    list_logins(reply);
    // The caller's own secret hides the organisation's of the same name.
    AUTO_MESSAGE Message organisations = {0};
    fleet_secrets_read(&organisations, &(Error){0});
    for (FleetSecret each; fleet_secret_next(&organisations, &each);)
        if (!list_contains(&names, each.name))
            put_listing(reply, each.name, each.url, 0);
    return true;
}

bool secrets_remove(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    if (!secret_store_remove(secrets_of_caller(), name, error))
        return false;
    audit_record(AUDIT_SECRET_REMOVED, json_pack("{s:s}", "secret", name));
    return true;
}
