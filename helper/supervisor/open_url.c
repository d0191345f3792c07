#include "helper/supervisor/open_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/network.h"

// The question must show the whole of it.
enum { URL_MAX_BYTES = APPROVAL_MAX_BYTES - 200, MOST_WAITING = 8 };

typedef struct {
    InsideCall *call; // NULL in a free slot
    char url[URL_MAX_BYTES + 1];
    uint16_t port; // to publish, or 0
} Opening;

static Opening openings[MOST_WAITING];

static bool read_origin(const char *url, BaseUrl *origin, Error *error) {
    const char *host = strstr(url, "://");
    AUTO_FREE char *text = host ? string_format("%.*s", (int)(host + 3 - url + strcspn(host + 3, "/?#")), url) : NULL;
    return text ? base_url_parse(text, origin, error) : error_set(error, "only http and https pages can be opened");
}

static bool is_loopback(const BaseUrl *origin) {
    HostRule localhost;
    return host_rule_parse("localhost:*", &localhost, &(Error){0}) &&
           host_rule_matches(&localhost, origin->host, ANY_PORT);
}

// The loopback port to which a login will send the browser back, or 0.
static uint16_t find_return_port(const char *url) {
    static const char name[] = "redirect_uri=";
    const char *at = strstr(url, name);
    AUTO_BUFFER Buffer decoded = {0};
    for (at = at ? at + strlen(name) : ""; *at && !strchr("&#", *at); at++) {
        bool escaped = at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        buffer_append(&decoded, escaped ? &(char){(char)strtol((char[]){at[1], at[2], 0}, NULL, 16)} : at, 1);
        at += escaped ? 2 : 0;
    }
    BaseUrl origin = {0};
    return read_origin(buffer_text(&decoded), &origin, &(Error){0}) && is_loopback(&origin) ? origin.port : 0;
}

// A browser carries data out as well as a connection does, so what the policy forbids is not even asked.
static bool check_policy(const BaseUrl *origin, uint16_t port, Error *error) {
    const RuleList *publishable = &session_ceiling()->network.publish;
    AUTO_FREE char *number = string_format("%u", port);
    if (port && publishable->present && !rules_find(publishable, number))
        return error_set(error, "port %u is not in network.publish of the administrator's ceiling", port);
    if (is_loopback(origin))
        return true;
    HostDecision decision = policy_judge_host(session_policy(), origin->host, origin->port);
    if (decision.verdict == HOST_ALLOWED || decision.verdict == HOST_UNLISTED)
        return ceiling_check_host(session_ceiling(), origin->host, origin->port, error);
    AUTO_FREE char *explanation = policy_explain_host(decision, origin->host, origin->port);
    return error_set(error, "%s", explanation);
}

static void answer(InsideCall *call, bool opened, const char *reason) {
    AUTO_MESSAGE Message reply = {0};
    wire_put_number(&reply, opened);
    wire_put_text(&reply, reason);
    inside_reply(call, &reply, NULL);
}

// If the port is another program's on the host, the page would reach that one, so it is not opened.
static void take_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    Opening *opening = context;
    Error error = {0};
    bool ready = approved && (!opening->port || gateway_publish(opening->port, &error));
    AUTO_MESSAGE Message event = {.type = EVENT_OPEN};
    wire_put_text(&event, opening->url);
    if (ready)
        supervisor_tell(&event);
    else if (approved)
        supervisor_notice("the page was not opened: %s", error.message);
    answer(TAKE(opening->call), ready, approved ? error.message : reason);
}

static void abandon(const void *call) {
    for (Opening *opening = openings; opening < openings + MOST_WAITING; opening++) {
        if (opening->call == call) {
            approvals_cancel(opening);
            opening->call = NULL;
        }
    }
}

static bool check_spelling(const char *url, Error *error) {
    for (const char *at = url; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("\"\\`<>", *at))
            return error_set(error, "the URL has a character that must be percent-encoded");
    return strlen(url) <= URL_MAX_BYTES || error_set(error, "the URL is over the limit of %d bytes", URL_MAX_BYTES);
}

bool open_url_ask(InsideCall *call, Message *request, Error *error) {
    const char *url = wire_get_text(request);
    BaseUrl origin = {0};
    if (!wire_finish(request, error) || !check_spelling(url, error) || !read_origin(url, &origin, error))
        return false;
    uint16_t port = is_loopback(&origin) ? origin.port : find_return_port(url);
    Opening *opening = openings;
    while (opening < openings + MOST_WAITING && opening->call)
        opening++;
    if (opening == openings + MOST_WAITING)
        return error_set(error, "%d pages already wait for an answer", MOST_WAITING);
    if (!check_policy(&origin, port, error)) {
        answer(call, false, error->message);
        return true;
    }
    *opening = (Opening){.call = call, .port = port};
    memcpy(opening->url, url, strlen(url) + 1);
    AUTO_FREE char *text = port ? string_format("publish port %u, and open in your browser: %s", port, url)
                                : string_format("open in your browser: %s", url);
    inside_on_hang_up(call, abandon);
    approvals_ask(text, take_answer, opening);
    return true;
}
