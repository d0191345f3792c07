#include "helper/supervisor/traffic.h"

#include <string.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/supervisor.h"
#include "lib/policy/host.h"

enum { MAX_HOSTS = 1000, MAX_NOTICES = 20 };

static json_t *totals, *rows_by_key;
static StringList told; // the subjects of the denials that the person has been told of

const json_t *traffic_totals(void) {
    if (!totals) {
        totals = json_array();
        rows_by_key = json_object();
    }
    return totals;
}

static json_t *add_row(const char *host, json_int_t port) {
    json_t *row = json_pack("{so sI si si si si sb}", "host", json_from_text(host), "port", port, "connections", 0,
                            "sent", 0, "received", 0, "denied", 0, "quiet", false);
    json_array_append_new(totals, row);
    return row;
}

// The agent chooses the hosts, so all past MAX_HOSTS share one last row.
static json_t *find_row(const char *host, json_int_t port) {
    size_t count = json_array_size(traffic_totals());
    AUTO_FREE char *key = string_format("%s %d", host, (int)port);
    json_t *row = json_object_get(rows_by_key, key);
    if (row)
        return row;
    if (count > MAX_HOSTS)
        return json_array_get(totals, MAX_HOSTS);
    if (count == MAX_HOSTS)
        return add_row("others", 0);
    row = add_row(host, port);
    json_object_set(rows_by_key, key, row);
    return row;
}

static void add_to(json_t *row, const char *key, json_int_t amount) {
    json_t *total = json_object_get(row, key);
    json_int_t sum = 0;
    if (__builtin_add_overflow(json_integer_value(total), amount, &sum))
        sum = INT64_MAX;
    json_integer_set(total, sum);
}

static json_int_t get_count(Message *message) {
    return (json_int_t)wire_get_number(message, INT64_MAX);
}

// Reads the next three fields, which describe a request that used a secret. They are "" for any other connection.
static json_t *read_request_fields(Message *message, const char *host) {
    json_t *fields = json_pack("{so}", "host", json_from_text(host));
    static const char *const keys[] = {"secret", "method", "path"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set_new(fields, keys[i], json_from_text(wire_get_text(message)));
    return fields;
}

static bool is_brokered(const json_t *request) {
    return json_string_length(json_object_get(request, "secret")) > 0;
}

bool traffic_take_connection(Message *message, Message *reply, Error *error) {
    const char *host = wire_get_text(message);
    json_int_t port = get_count(message);
    json_int_t sent = get_count(message);
    json_int_t received = get_count(message);
    AUTO_JSON *request = read_request_fields(message, host);
    json_object_set_new(request, "status", json_integer(get_count(message)));
    json_object_set_new(request, "tokens", json_integer(get_count(message)));
    if (!wire_finish(message, error))
        return false;
    if (is_brokered(request)) {
        audit_record(AUDIT_SECRET_USED, json_incref(request));
        // It never reached its server, and the gateway has reported that as a denial.
        if (received == 0)
            return true;
    }
    audit_record(AUDIT_NETWORK_ALLOWED, json_pack("{so sI sI sI}", "host", json_from_text(host), "port", port, "sent",
                                                  sent, "received", received));
    json_t *row = find_row(host, port);
    add_to(row, "connections", 1);
    add_to(row, "sent", sent);
    add_to(row, "received", received);
    return true;
}

static void tell_once(const char *subject, const char *reason) {
    if (told.count > MAX_NOTICES || list_contains(&told, subject))
        return;
    list_add(&told, subject);
    if (told.count > MAX_NOTICES)
        supervisor_notice("more is being blocked; `sandvault audit log` has it all");
    else
        supervisor_notice("blocked: %s", reason);
}

bool traffic_take_denial(Message *message, Message *reply, Error *error) {
    const char *host = wire_get_text(message);
    json_int_t port = get_count(message);
    const char *address = wire_get_text(message);
    AUTO_JSON *request = read_request_fields(message, host);
    const char *reason = wire_get_text(message);
    bool tell = wire_get_number(message, 1);
    if (!wire_finish(message, error))
        return false;
    bool brokered = is_brokered(request);
    json_t *fields = brokered ? json_incref(request) : json_pack("{so sI}", "host", json_from_text(host), "port", port);
    // A host that is read-only or has rules on requests refuses one request, and not the connection.
    bool is_for_connection = !json_text_at(request, "method")[0];
    if (!is_for_connection)
        json_object_update(fields, request);
    if (!brokered)
        json_object_del(fields, "secret");
    json_object_set_new(fields, "reason", json_from_text(reason));
    if (address[0])
        json_object_set_new(fields, "address", json_from_text(address));
    audit_record(brokered ? AUDIT_SECRET_DENIED : AUDIT_NETWORK_DENIED, fields);
    json_t *row = find_row(host, port);
    add_to(row, "denied", 1);
    json_object_set_new(row, "quiet", json_boolean(!tell));
    if (tell)
        tell_once(is_for_connection ? host : reason, reason);
    return true;
}
