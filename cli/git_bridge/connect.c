#include "cli/git_bridge/connect.h"

#include <string.h>

#include "cli/git_bridge/lfs_transfer.h"
#include "cli/git_bridge/pack_filters.h"
#include "cli/git_bridge/remote.h"
#include "lib/base/text.h"

static bool open_remote(GitCall *call, const RemoteMatch *match, GitService service, Error *error) {
    AUTO_MESSAGE Message request = {.type = GIT_OPEN};
    wire_put_text(&request, match->entry);
    wire_put_number(&request, service);
    wire_put_text(&request, match->resolved.host);
    wire_put_number(&request, match->resolved.port);
    if (!git_call_request(call, &request, error))
        return error_wrap(error, "%s is in git.remotes, but cannot be reached", match->entry);
    call->repository = git_remote_name(&match->listed);
    return true;
}

// The server prints where its HTTP API is, and a token for it. git-lfs gets the gateway's address, and a ticket.
static bool seal_grant(const GitCall *call, const RemoteMatch *match, Buffer *printed, Error *error) {
    AUTO_JSON *grant = json_loadb(buffer_text(printed), printed->length, 0, NULL);
    buffer_free(printed);
    // With no address, git-lfs would take this one.
    if (!json_text_at(grant, "href")[0]) {
        GitRemote served = match->listed;
        memcpy(served.host, match->resolved.host, sizeof served.host);
        AUTO_FREE char *name = git_remote_name(&served);
        json_object_set_new(grant, "href",
                            json_sprintf("https://%s%s/info/lfs", name, text_ends_with(name, ".git") ? "" : ".git"));
    }
    AUTO_JSON *claims = json_pack("{ss}", "repository", call->repository);
    AUTO_JSON *sealed = lfs_seal_action(&call->lfs_key, grant, claims, call->gateway_port, LFS_API_LABEL);
    if (!sealed)
        return error_set(error, "what git-lfs-authenticate printed on %s is malformed or too large", match->entry);
    AUTO_FREE char *text = json_dumps(sealed, JSON_COMPACT);
    text_append(printed, "%s\n", text);
    return true;
}

static bool authenticate(const GitCall *call, const RemoteMatch *match, const StringList *words, Error *error) {
    AUTO_CAPTURED Captured captured = {0};
    if (!child_capture(call, words, NULL, &captured, error))
        return false;
    if (captured.status != 0)
        buffer_free(&captured.output);
    else if (!seal_grant(call, match, &captured.output, error))
        return false;
    return git_relay_captured(call, &captured, error);
}

static bool converse(const GitCall *call, const StringList *words, GitService service, bool wants_version_2,
                     Error *error) {
    AUTO_LIST StringList variables = {0};
    // A push has no version 2, and its filter knows only the first.
    if (wants_version_2 && service == GIT_UPLOAD_PACK)
        variables_set(&variables, "GIT_PROTOCOL", "version=2");
    AUTO_CHILD Child ssh = NO_CHILD;
    if (!child_start(&ssh, words, &variables, error))
        return false;
    if (service == GIT_UPLOAD_PACK)
        return git_relay_run(call, &ssh, fetch_filter, NULL, error);
    if (service == GIT_RECEIVE_PACK)
        return git_relay_run(call, &ssh, push_filter, &(PushState){PUSH_UNJUDGED}, error);
    LfsTransfer transfer = {.operation = git_service_names[service].operation};
    return git_relay_run(call, &ssh, lfs_transfer_filter, &transfer, error);
}

bool git_connect_serve(GitCall *call, Message *request, Error *error) {
    const char *login = wire_get_text(request);
    const char *port = wire_get_text(request);
    const char *path = wire_get_text(request);
    GitService service = (GitService)wire_get_number(request, GIT_SERVICE_COUNT - 1);
    bool wants_version_2 = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    GitRemote asked;
    if (!git_remote_from_parts(login, port, path, &asked)) {
        error_set(error, "no entry of git.remotes can be spelt so");
        error->code = GIT_NOT_LISTED;
        return false;
    }
    RemoteMatch match;
    if (!git_remote_match(call, &asked, &match, error))
        return false;
    if (!open_remote(call, &match, service, error))
        return false;
    AUTO_LIST StringList words = {0};
    if (!git_remote_ssh_words(call, &match.listed, service, &words, error))
        return false;
    AUTO_MESSAGE Message accepted = {0};
    if (!wire_reply(call->stub, &accepted, NULL))
        return git_call_hung_up(error);
    if (service == GIT_LFS_AUTHENTICATE_DOWNLOAD || service == GIT_LFS_AUTHENTICATE_UPLOAD)
        return authenticate(call, &match, &words, error);
    return converse(call, &words, service, wants_version_2, error);
}
