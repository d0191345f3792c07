#include "helper/gateway/confirm.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "helper/gateway/body_json.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/excerpt.h"
#include "helper/gateway/request_effect.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/url_path.h"

#define METHOD_FIELD "_method"

// The person sees the whole URL, so a longer one is refused.
enum { MAX_URL_BYTES = 2048, SHOWN_BODY_BYTES = 1024 };

// For each rule, when its `approve --for` runs out.
static _Atomic int64_t *approved_until;
static _Atomic uint64_t question_count;

void confirm_load(void) {
    approved_until = memory_allocate(gateway_settings.policy.network.confirm.count, sizeof *approved_until);
}

static bool names_method(const char *bytes, size_t size) {
    // A file in a form may hold a NUL, which would end the search.
    AUTO_FREE char *text = memory_allocate(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(bytes[i] ? bytes[i] : ' ');
    AUTO_FREE char *decoded = url_path_decode(text);
    for (const char *at = decoded; (at = strstr(at, METHOD_FIELD)); at++) {
        bool starts_name = at == decoded || strchr("?&;=\"'", at[-1]);
        char next = at[strlen(METHOD_FIELD)];
        if (starts_name && next != '_' && !isalnum((unsigned char)next))
            return true;
    }
    return false;
}

// Rails, Laravel and others take a POST for the method that its "_method" field names.
static bool may_name_another_method(const Fetch *fetch) {
    if (names_method(fetch->query, strlen(fetch->query)))
        return true;
    if (strcmp(fetch->head->method, "POST") != 0)
        return false;
    // The field may lie in the part that has not been read. With no type, a body counts as a form.
    const char *type = http_header(fetch->head, "content-type");
    if (!fetch_has_whole_body(fetch) && (!type || strcasestr(type, "form")))
        return true;
    return names_method(buffer_text(&fetch->body_start), fetch->body_start.length);
}

// Some servers resolve "." and ".." and some do not, so the rule is tried on both spellings of the path.
static bool is_held_by(const Rule *rule, const Fetch *fetch, const RequestEffect *effect) {
    WebRequest request = fetch_as_request(fetch);
    bool changes_nothing = effect->changes_nothing;
    if (may_name_another_method(fetch)) {
        request.method = "*";
        changes_nothing = false;
    }
    if (request_needs_confirming(rule, &request, changes_nothing))
        return true;
    request.path = fetch_path_to_send(fetch);
    return request_needs_confirming(rule, &request, changes_nothing);
}

// The index of the first rule that holds the request and has no approval running, or -1.
static ssize_t find_rule(const Fetch *fetch, const RequestEffect *effect) {
    // The person has just seen its refs: see git_push.h.
    if (effect->is_push && fetch->secret_count > 0 && !effect->is_push_probe)
        return -1;
    const RuleList *rules = &gateway_settings.policy.network.confirm;
    for (size_t i = 0; i < rules->count; i++)
        if (approved_until[i] <= clock_now_ms() && is_held_by(&rules->items[i], fetch, effect))
            return (ssize_t)i;
    return -1;
}

// Each run of white space becomes one space, so that padding cannot push what matters out of sight. Returns whether
// that is all of `body`.
static bool append_body_start(Buffer *question, const Buffer *body) {
    size_t limit = question->length + SHOWN_BODY_BYTES;
    for (size_t at = 0; at < body->length; at++) {
        if (question->length >= limit)
            return false;
        char byte = body->data[at];
        bool is_space = byte != '\0' && strchr(" \t\r\n", byte);
        if (byte == '\0')
            buffer_append_text(question, "\\0");
        else if (!is_space)
            buffer_append(question, &byte, 1);
        else if (question->data[question->length - 1] != ' ')
            buffer_append_text(question, " ");
    }
    return true;
}

// Of a long body in JSON, every member is shown if that fits, and not just the start. False if it does not.
static bool append_json_outline(Buffer *question, const Fetch *fetch) {
    const Buffer *body = &fetch->body_start;
    if (body->length <= SHOWN_BODY_BYTES || !fetch_has_whole_body(fetch))
        return false;
    AUTO_JSON *document = body_json_parse(body, &(Error){0});
    AUTO_FREE char *outline = document ? excerpt_of_json(document) : NULL;
    if (!outline || question->length + strlen(outline) > APPROVAL_MAX_BYTES)
        return false;
    buffer_append_text(question, outline);
    return true;
}

static void describe_body(const Fetch *fetch, Buffer *question) {
    const Buffer *body = &fetch->body_start;
    if (body->length == 0)
        return;
    if (fetch->head->has_length || fetch_has_whole_body(fetch))
        text_append(question, ", with %" PRIu64 " bytes",
                    fetch->head->has_length ? fetch->head->length : (uint64_t)body->length);
    else
        text_append(question, ", with over %zu bytes", body->length);
    if (http_header(fetch->head, "content-encoding"))
        buffer_append_text(question, " that are compressed");
    buffer_append_text(question, ": ");
    if (append_json_outline(question, fetch))
        return;
    if (!append_body_start(question, body) || !fetch_has_whole_body(fetch))
        buffer_append_text(question, "...");
}

// All that it does is shown, or it is refused.
static bool describe_graphql(const RequestEffect *effect, Buffer *question, Error *error) {
    if (!effect->is_understood)
        return http_error(error, 403, "this GraphQL request cannot be shown for approval, since %s",
                          effect->problem.message);
    AUTO_FREE char *changes = list_join(&effect->graphql.changes, ", ");
    text_append(question, ", GraphQL that runs %s: %s", changes[0] ? changes : "only queries",
                buffer_text(&effect->graphql.outline));
    if (question->length > APPROVAL_MAX_BYTES)
        return http_error(error, 403, "this GraphQL request is too long to show for approval; send less at a time");
    return true;
}

// Most services name the operation in a header, which is not shown.
static void describe_aws_call(const AwsState *aws, Buffer *question) {
    AUTO_FREE char *operations = list_join(&aws->call.operations, " and ");
    if (operations[0])
        text_append(question, ", which calls %s %s", aws->scope.service, operations);
    if (aws->call.verdict == AWS_CALL_WAITS)
        buffer_append_text(question, ", and may give the session a secret or lasting access");
}

static bool write_question(const Fetch *fetch, const RequestEffect *effect, Buffer *question, Error *error) {
    AUTO_FREE char *url = fetch_url(fetch);
    if (strlen(url) > MAX_URL_BYTES)
        return http_error(error, 403, "the URL is over the limit of %d bytes that can be shown for approval",
                          MAX_URL_BYTES);
    // Equal questions would share one answer. With a number, each yes lets one request through.
    text_append(question, "request %" PRIu64 ": %s %s", ++question_count, fetch->head->method, url);
    if (fetch_is_websocket(fetch))
        buffer_append_text(question, ", as a WebSocket, whose messages are not shown");
    describe_aws_call(&fetch->aws, question);
    if (effect->is_graphql)
        return describe_graphql(effect, question, error);
    describe_body(fetch, question);
    return true;
}

bool confirm_request(const Fetch *fetch, Error *error) {
    bool always_waits = fetch->aws.call.verdict == AWS_CALL_WAITS;
    if (!fetch->route.confirm && !always_waits)
        return true;
    AUTO(request_effect_free) RequestEffect effect = {0};
    request_effect_find(fetch, &effect);
    ssize_t rule = find_rule(fetch, &effect);
    if (rule < 0 && !always_waits)
        return true;
    AUTO_BUFFER Buffer question = {0};
    if (!write_question(fetch, &effect, &question, error))
        return false;
    ChannelAnswer answer = channel_ask_text(question.data);
    if (!answer.yes) {
        AUTO_FREE char *url = fetch_url(fetch);
        return http_error(error, 403, "%s %.200s was not approved: %s", fetch->head->method, url, answer.reason);
    }
    if (rule >= 0)
        approved_until[rule] = clock_now_ms() + (int64_t)answer.lasts_ms;
    return true;
}
