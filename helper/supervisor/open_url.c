#include "helper/supervisor/open_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/approvals.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/login.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/percent.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/network.h"

enum {
    MAX_URL_BYTES = APPROVAL_MAX_BYTES - 200, // so that the question shows the whole URL
    MAX_WAITING = 8,
};

// A request that waits for the person's answer.
typedef struct {
    InsideCall *call; // NULL in a free slot
    char url[MAX_URL_BYTES + 1];
    uint16_t port; // to publish, or 0
} OpenRequest;

static OpenRequest waiting[MAX_WAITING];

static bool parse_origin(const char *url, BaseUrl *origin, Error *error) {
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end)
        return error_set(error, "only http and https pages can be opened");
    const char *host = scheme_end + strlen("://");
    const char *end = host + strcspn(host, "/?#");
    AUTO_FREE char *text = string_format("%.*s", (int)(end - url), url);
    return base_url_parse(text, origin, error);
}

static bool is_loopback(const BaseUrl *origin) {
    HostRule localhost;
    if (!host_rule_parse("localhost:*", &localhost, &(Error){0}))
        return false;
    return host_rule_matches(&localhost, origin->host, ANY_PORT);
}

// The loopback port to which a login will send the browser back, or 0.
static uint16_t find_return_port(const char *url) {
    static const char name[] = "redirect_uri=";
    const char *parameter = strstr(url, name);
    if (!parameter)
        return 0;
    const char *value = parameter + strlen(name);
    AUTO_FREE char *escaped = string_format("%.*s", (int)strcspn(value, "&#"), value);
    AUTO_FREE char *decoded = percent_decode_leniently(escaped);
    BaseUrl origin = {0};
    if (!parse_origin(decoded, &origin, &(Error){0}))
        return 0;
    return is_loopback(&origin) ? origin.port : 0;
}

// A URL carries data out just as a connection does, so the person is not even asked about one that the policy forbids.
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

static bool open_page(const OpenRequest *request, Error *error) {
    // If another program on the host has the port, the browser would reach that program, so the page is not opened.
    if (request->port) {
        if (!gateway_publish(request->port, error))
            return false;
    }
    AUTO_MESSAGE Message event = {.type = EVENT_OPEN};
    wire_put_text(&event, request->url);
    supervisor_tell(&event);
    return true;
}

static void take_answer(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    OpenRequest *request = context;
    if (!approved) {
        answer(TAKE(request->call), false, reason);
        return;
    }
    Error error = {0};
    bool opened = open_page(request, &error);
    if (!opened)
        supervisor_notice("the page was not opened: %s", error.message);
    answer(TAKE(request->call), opened, error.message);
}

// With NULL it finds a free slot.
static OpenRequest *find_request(const InsideCall *call) {
    for (size_t i = 0; i < MAX_WAITING; i++)
        if (waiting[i].call == call)
            return &waiting[i];
    return NULL;
}

static void abandon(const void *call) {
    OpenRequest *request = find_request(call);
    if (!request)
        return;
    approvals_cancel(request);
    request->call = NULL;
}

static bool check_spelling(const char *url, Error *error) {
    for (const char *at = url; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("\"\\`<>", *at))
            return error_set(error, "the URL has a character that must be percent-encoded");
    if (strlen(url) > MAX_URL_BYTES)
        return error_set(error, "the URL is over the limit of %d bytes", MAX_URL_BYTES);
    return true;
}

bool open_url_ask(InsideCall *call, Message *request, Error *error) {
    const char *url = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    if (!check_spelling(url, error))
        return false;
    BaseUrl origin = {0};
    if (!parse_origin(url, &origin, error))
        return false;
    OpenRequest *slot = find_request(NULL);
    if (!slot)
        return error_set(error, "%d pages already wait for an answer", MAX_WAITING);
    // The browser is on the host, so a server inside must be published for it: the page's own, or a login's callback.
    uint16_t port = is_loopback(&origin) ? origin.port : find_return_port(url);
    if (!check_policy(&origin, port, error)) {
        answer(call, false, error->message);
        return true;
    }
    *slot = (OpenRequest){.call = call, .port = port};
    memcpy(slot->url, url, strlen(url) + 1); // check_spelling has bounded it
    // The person has asked for the vendor's page, by running `sandvault login`.
    if (login_is_being_made() && origin.tls) {
        take_answer(true, 0, "", slot);
        return true;
    }
    AUTO_FREE char *text = port ? string_format("publish port %u, and open in your browser: %s", port, url)
                                : string_format("open in your browser: %s", url);
    inside_on_hang_up(call, abandon);
    approvals_ask(text, take_answer, slot);
    return true;
}
