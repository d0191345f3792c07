#include "helper/gateway/request_effect.h"

#include <string.h>

#include "helper/gateway/aws_signature.h"
#include "lib/base/text.h"
#include "lib/git/pkt_line.h"
#include "lib/policy/url_path.h"

enum { PACKET_LENGTH_DIGITS = 4 };

// A POST counts as a read only where no server could take its path for another.
static bool is_plain_post(const Fetch *fetch) {
    bool has_one_path = strcmp(fetch->path, fetch_path_to_send(fetch)) == 0 && !strpbrk(fetch->path, "%;");
    return strcmp(fetch->head->method, "POST") == 0 && has_one_path && !fetch->query[0];
}

static bool is_git_request(const Fetch *fetch, const char *ending, const char *type) {
    const char *sent_type = http_header(fetch->head, "content-type");
    bool has_type = http_header_count(fetch->head, "content-type") == 1 && strcmp(sent_type, type) == 0;
    return is_plain_post(fetch) && text_ends_with(fetch->path, ending) && has_type;
}

// An API may ignore the content's type, so the body must be one that it cannot read. Git compresses a long one.
static bool is_git_fetch(const Fetch *fetch) {
    if (!is_git_request(fetch, "/git-upload-pack", "application/x-git-upload-pack-request"))
        return false;
    const char *body = buffer_text(&fetch->body_start);
    return strspn(body, "0123456789abcdef") >= PACKET_LENGTH_DIGITS || text_starts_with(body, "\x1f\x8b");
}

// Some servers ignore a path's extension, or what follows a semicolon.
static bool may_be_graphql(const Fetch *fetch) {
    if (!fetch->query[0] && fetch->body_start.length == 0)
        return false;
    // There it is the name of an object.
    if (aws_service_is_s3(fetch->aws.scope.service))
        return false;
    AUTO_FREE char *path = url_path_decode(fetch->path);
    path[strcspn(path, ".;")] = '\0';
    return graphql_is_endpoint(path);
}

static bool read_graphql(const Fetch *fetch, GraphqlRequest *graphql, Error *error) {
    if (!fetch_has_whole_body(fetch))
        return error_set(error, "it has more than %d KiB", GRAPHQL_MAX_BYTES >> 10);
    return graphql_read_request(fetch->head, fetch->query, &fetch->body_start, graphql, error);
}

static bool changes_nothing(const Fetch *fetch, const RequestEffect *effect) {
    bool is_safe = request_method_is_safe(fetch->head->method);
    if (fetch_is_websocket(fetch))
        return false;
    if (effect->is_graphql) {
        bool has_only_queries = effect->is_understood && effect->graphql.changes.count == 0;
        return has_only_queries && (is_safe || (is_plain_post(fetch) && graphql_is_endpoint(fetch->path)));
    }
    if (fetch->aws.is_admitted)
        return fetch->aws.call.changes_nothing;
    // A ticket has judged where its request goes.
    bool is_lfs = fetch->is_lfs && (fetch->has_ticket || is_plain_post(fetch));
    return is_safe || is_git_fetch(fetch) || effect->is_push_probe || is_lfs;
}

void request_effect_find(const Fetch *fetch, RequestEffect *effect) {
    effect->is_push = is_git_request(fetch, "/git-receive-pack", "application/x-git-receive-pack-request");
    effect->is_push_probe = effect->is_push && strcmp(buffer_text(&fetch->body_start), PKT_LINE_FLUSH) == 0;
    effect->is_graphql = may_be_graphql(fetch);
    if (effect->is_graphql)
        effect->is_understood = read_graphql(fetch, &effect->graphql, &effect->problem);
    effect->changes_nothing = changes_nothing(fetch, effect);
}

void request_effect_free(RequestEffect *effect) {
    graphql_request_free(&effect->graphql);
}
