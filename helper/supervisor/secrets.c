#include "helper/supervisor/secrets.h"

#include <errno.h>
#include <string.h>

#include "helper/supervisor/audit.h"
#include "lib/base/layout.h"
#include "lib/policy/ceiling.h"
#include "lib/proto/fleet_secrets.h"

static int open_key(Error *error) {
    AUTO_MESSAGE Message reply = {0};
    bool opened = supervisor_ask_root(&(Message){.type = MONITOR_SECRET_KEY}, &reply, error);
    return opened ? wire_take_descriptor(&reply) : -1;
}

static const SecretStore *secrets_of_caller(void) {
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
    Error missing = *error;
    if (missing.code != ENOENT || !fleet_secrets_read(&secret->record, error))
        return false;
    for (FleetSecret each; fleet_secret_next(&secret->record, &each);) {
        secret->url = each.url;
        secret->value = each.value;
        secret->is_organisations = true;
        if (strcmp(each.name, name) == 0)
            return true;
    }
    *error = missing;
    return false;
}

bool secrets_set(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request), *url_text = wire_get_text(request), *value = wire_get_text(request);
    AUTO_POLICY Policy ceiling = {0};
    BaseUrl url;
    if (!wire_finish(request, error) || !base_url_parse(url_text, &url, error) ||
        !ceiling_read(LAYOUT_CEILING, supervisor.caller_home, &ceiling, error) ||
        !ceiling_check_host(&ceiling, url.host, url.port, error) ||
        !secret_store_set(secrets_of_caller(), name, url_text, value, error))
        return false;
    audit_record(AUDIT_SECRET_SET, json_pack("{s:s, s:o}", "secret", name, "url", json_from_text(url_text)));
    return true;
}

bool secrets_list(Message *request, Message *reply, Error *error) {
    AUTO_LIST StringList names = {0};
    secret_store_names(secrets_of_caller(), &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STORED_SECRET StoredSecret secret = {0};
        bool opened = secret_store_get(secrets_of_caller(), names.items[i], &secret, error);
        wire_put_text(reply, names.items[i]);
        wire_put_text(reply, opened ? secret.url : "");
        wire_put_number(reply, secret.saved);
    }
    AUTO_MESSAGE Message organisations = {0};
    fleet_secrets_read(&organisations, error);
    for (FleetSecret each; fleet_secret_next(&organisations, &each);) {
        if (list_contains(&names, each.name))
            continue;
        wire_put_text(reply, each.name);
        wire_put_text(reply, each.url);
        wire_put_number(reply, 0);
    }
    return wire_finish(request, error);
}

bool secrets_remove(Message *request, Message *reply, Error *error) {
    const char *name = wire_get_text(request);
    if (!wire_finish(request, error) || !secret_store_remove(secrets_of_caller(), name, error))
        return false;
    audit_record(AUDIT_SECRET_REMOVED, json_pack("{s:s}", "secret", name));
    return true;
}
