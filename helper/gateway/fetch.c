#include "helper/gateway/fetch.h"

#include <stdlib.h>
#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/credential.h"
#include "lib/policy/url_path.h"

enum { BODY_START_BYTES = 256 << 10, READ_BYTES = 16 << 10 };

bool fetch_set_path(Fetch *fetch, const char *base, const char *rest, Error *error) {
    fetch->query = rest + strcspn(rest, "?");
    fetch->written_path = string_format("%s%.*s", base, (int)(fetch->query - rest), rest);
    AUTO_FREE char *normalised = url_path_normalise(rest);
    // It is set even if it is refused, for the report.
    if (!normalised)
        fetch->path = string_copy(fetch->written_path);
    else if (base[0] && rest[0] != '/')
        fetch->path = string_copy(base);
    else
        fetch->path = string_format("%s%s", base, normalised);
    // The base is checked too: a policy may have added to the path that a value was stored with.
    if (!normalised || url_path_could_climb(base))
        return http_error(error, 403, URL_PATH_REFUSAL);
    return true;
}

const char *fetch_path_to_send(const Fetch *fetch) {
    WebRequest request = fetch_as_request(fetch);
    if (fetch->is_at_broker || fetch->written_path[0] != '/' || request_is_registry_query(&request))
        return fetch->path;
    for (size_t i = 0; i < fetch->secret_count; i++)
        if (secret_judges_paths(fetch->secrets[i].brokered->secret))
            return fetch->path;
    return fetch->written_path;
}

char *fetch_url(const Fetch *fetch) {
    AUTO_FREE char *origin = endpoint_format_origin(&fetch->endpoint, fetch->tls);
    return string_format("%s%s%s", origin, fetch_path_to_send(fetch), fetch->query);
}

WebRequest fetch_as_request(const Fetch *fetch) {
    return (WebRequest){
        .method = fetch->head->method,
        .tls = fetch->tls,
        .host = fetch->endpoint.host,
        .port = fetch->endpoint.port,
        .path = fetch->path,
    };
}

bool fetch_is_websocket(const Fetch *fetch) {
    return http_header_lists(fetch->head, "upgrade", "websocket");
}

bool fetch_may_carry(const Fetch *fetch, const BrokeredSecret *brokered, const char *header) {
    if (credential_header_is_for(brokered->secret, header))
        return true;
    // Policies that were written for the broker's address name no headers, and must keep working.
    return fetch->is_at_broker && brokered->secret->headers.count == 0 && credential_header_is_likely(header);
}

bool fetch_refuse_body(Error *error) {
    return http_error(error, 400, "the request's body is malformed, cut short or has stalled");
}

void fetch_invite_body(Fetch *fetch) {
    if (http_header_lists(fetch->head, "expect", "100-continue"))
        client_send_text(fetch->body.client, "HTTP/1.1 100 Continue\r\n\r\n");
}

bool fetch_read_body_start(Fetch *fetch, Error *error) {
    fetch_invite_body(fetch);
    while (fetch->body_start.length < BODY_START_BYTES) {
        ssize_t count = request_body_read(&fetch->body, buffer_reserve(&fetch->body_start, READ_BYTES), READ_BYTES);
        if (count < 0)
            return fetch_refuse_body(error);
        buffer_commit(&fetch->body_start, (size_t)count);
        if (count == 0) {
            fetch->has_read_to_end = true;
            break;
        }
    }
    return true;
}

bool fetch_has_whole_body(const Fetch *fetch) {
    return fetch->has_read_to_end || (fetch->head->has_length && fetch->body_start.length == fetch->head->length);
}

void fetch_report_denial(const Fetch *fetch, const char *reason) {
    Denial denial = {
        .endpoint = &fetch->endpoint,
        .secret = fetch->secret_count > 0 ? fetch->secrets[0].brokered->secret->name : NULL,
        .method = fetch->head->method,
        .path = fetch->path,
    };
    channel_report_denial(&denial, reason);
}

void fetch_free(Fetch *fetch) {
    aws_state_free(&fetch->aws);
    buffer_free(&fetch->body_start);
    free(fetch->written_path);
    free(fetch->path);
    json_decref(fetch->editor_notes);
    for (size_t i = 0; i < fetch->secret_count; i++)
        free(fetch->secrets[i].value);
}
