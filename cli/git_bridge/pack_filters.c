#include "cli/git_bridge/pack_filters.h"

#include "lib/git/pkt_line.h"
#include "lib/git/push.h"

bool fetch_filter(const GitCall *call, Conversation *conversation, void *state, Error *error) {
    conversation_pass(&conversation->from_git, &conversation->to_server);
    conversation_pass(&conversation->from_server, &conversation->to_git);
    return true;
}

static bool judge_push(const GitCall *call, Conversation *conversation, PushState *state, Error *error) {
    const Buffer *start = &conversation->from_git;
    AUTO_LIST StringList changes = {0};
    size_t used = 0;
    PushListState list = push_read_list(buffer_text(start), start->length, &changes, &used);
    if (list == PUSH_LIST_MALFORMED)
        return error_set(error, PUSH_NOT_PLAIN);
    if (list == PUSH_LIST_INCOMPLETE && start->length <= FILTER_MAX_HELD_BYTES)
        return true;
    if (list == PUSH_LIST_INCOMPLETE)
        return error_set(error, "the push's list of refs is over the limit of 512K; push fewer at a time");
    // Git sends an empty list when all is up to date.
    if (changes.count == 0) {
        buffer_append_text(&conversation->to_server, PKT_LINE_FLUSH);
        *state = PUSH_EMPTY;
        return true;
    }
    AUTO_FREE char *question = push_question(call->repository, &changes, error);
    if (!question)
        return false;
    if (!git_call_ask(call, GIT_CHANGE_PUSH, question, "the push", error))
        return false;
    *state = PUSH_APPROVED;
    return true;
}

bool push_filter(const GitCall *call, Conversation *conversation, void *context, Error *error) {
    PushState *state = context;
    conversation_pass(&conversation->from_server, &conversation->to_git);
    if (*state == PUSH_UNJUDGED && !judge_push(call, conversation, state, error))
        return false;
    // The server reads one list, so what follows it can only be options and objects.
    if (*state == PUSH_APPROVED)
        conversation_pass(&conversation->from_git, &conversation->to_server);
    if (*state == PUSH_EMPTY)
        buffer_free(&conversation->from_git);
    return true;
}
