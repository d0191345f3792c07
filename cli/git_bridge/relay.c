#include "cli/git_bridge/relay.h"

#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/proto/wire_stream.h"

// The places among the watches.
enum { STUB, SUPERVISOR, SSH_INPUT, SSH_OUTPUT, SSH_ERRORS, WATCH_COUNT };
enum { MAX_FRAME_BYTES = 2 * GIT_CHUNK_BYTES };

typedef struct {
    const GitCall *call;
    Child *ssh;
    Conversation conversation;
    Buffer frames_in, frames_out; // from and to the stub
    bool input_has_ended;
} GitRelay;

void conversation_pass(Buffer *from, Buffer *to) {
    buffer_append(to, buffer_text(from), from->length);
    buffer_consume(from, from->length);
}

void conversation_free(Conversation *conversation) {
    buffer_free(&conversation->from_git);
    buffer_free(&conversation->to_server);
    buffer_free(&conversation->from_server);
    buffer_free(&conversation->to_git);
}

static void git_relay_free(GitRelay *relay) {
    conversation_free(&relay->conversation);
    buffer_free(&relay->frames_in);
    buffer_free(&relay->frames_out);
}

// Empties `bytes`.
static void frame_output(Buffer *frames, bool is_error, Buffer *bytes) {
    if (bytes->length == 0)
        return;
    AUTO_MESSAGE Message message = {.type = GIT_OUTPUT};
    wire_put_number(&message, is_error);
    wire_put_bytes(&message, bytes->data, bytes->length);
    wire_append_frame(frames, &message);
    buffer_consume(bytes, bytes->length);
}

static void frame_exit(Buffer *frames, int status) {
    AUTO_MESSAGE Message message = {.type = GIT_EXIT};
    wire_put_number(&message, (uint64_t)status);
    wire_append_frame(frames, &message);
}

static bool send_all(const GitCall *call, const Buffer *frames, Error *error) {
    if (!descriptor_write_all(call->stub, buffer_text(frames), frames->length))
        return git_call_hung_up(error);
    return true;
}

static bool take_frames(GitRelay *relay, Error *error) {
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (!wire_take_frame(&relay->frames_in, MAX_FRAME_BYTES, &message))
            return true;
        size_t size = 0;
        const void *bytes = wire_get_bytes(&message, &size);
        if (message.type != GIT_INPUT || !wire_finish(&message, error))
            return error_set(error, "git's input came in a malformed message");
        buffer_append(&relay->conversation.from_git, bytes, size);
        if (size == 0)
            relay->input_has_ended = true;
    }
}

static bool serve_stub(GitRelay *relay, short events, Error *error) {
    if (events & (POLLHUP | POLLERR))
        return git_call_hung_up(error);
    if (events & POLLOUT) {
        ssize_t count = write(relay->call->stub, relay->frames_out.data, relay->frames_out.length);
        if (count > 0)
            buffer_consume(&relay->frames_out, (size_t)count);
    }
    if (!(events & POLLIN))
        return true;
    ssize_t count = read(relay->call->stub, buffer_reserve(&relay->frames_in, GIT_CHUNK_BYTES), GIT_CHUNK_BYTES);
    if (count == 0)
        return git_call_hung_up(error);
    buffer_commit(&relay->frames_in, count > 0 ? (size_t)count : 0);
    return take_frames(relay, error);
}

static void pass_errors(GitRelay *relay) {
    AUTO_BUFFER Buffer errors = {0};
    child_read(&relay->ssh->errors, &errors);
    frame_output(&relay->frames_out, true, &errors);
}

// Each side is read only while the other keeps up.
static void choose_watches(const GitRelay *relay, struct pollfd watches[WATCH_COUNT]) {
    const Conversation *conversation = &relay->conversation;
    bool stub_is_behind = relay->frames_out.length > GIT_CHUNK_BYTES;
    bool server_is_behind =
        conversation->to_server.length > GIT_CHUNK_BYTES || conversation->from_git.length > FILTER_MAX_HELD_BYTES;
    watches[STUB] = (struct pollfd){relay->call->stub, POLLHUP};
    if (!server_is_behind && !stub_is_behind)
        watches[STUB].events |= POLLIN;
    if (relay->frames_out.length > 0)
        watches[STUB].events |= POLLOUT;
    watches[SUPERVISOR] = (struct pollfd){relay->call->supervisor, POLLIN};
    watches[SSH_INPUT] = (struct pollfd){conversation->to_server.length > 0 ? relay->ssh->input : -1, POLLOUT};
    watches[SSH_OUTPUT] = (struct pollfd){stub_is_behind ? -1 : relay->ssh->output, POLLIN};
    watches[SSH_ERRORS] = (struct pollfd){stub_is_behind ? -1 : relay->ssh->errors, POLLIN};
}

static bool move_bytes(GitRelay *relay, Error *error) {
    Conversation *conversation = &relay->conversation;
    if (relay->ssh->input < 0)
        buffer_free(&conversation->to_server);
    if (relay->input_has_ended && conversation->to_server.length == 0)
        descriptor_close(&relay->ssh->input);
    struct pollfd watches[WATCH_COUNT];
    choose_watches(relay, watches);
    if (platform_poll(watches, WATCH_COUNT, -1) < 0 && errno != EINTR)
        return error_errno(error, "cannot wait for ssh");
    // The supervisor says nothing unasked, so it has gone.
    if (watches[SUPERVISOR].revents)
        return git_call_hung_up(error);
    if (watches[SSH_INPUT].revents)
        child_write(relay->ssh, &conversation->to_server);
    if (watches[SSH_OUTPUT].revents)
        child_read(&relay->ssh->output, &conversation->from_server);
    if (watches[SSH_ERRORS].revents)
        pass_errors(relay);
    return serve_stub(relay, watches[STUB].revents, error);
}

static bool converse(GitRelay *relay, ConversationFilter *filter, void *state, Error *error) {
    while (relay->ssh->output >= 0) {
        if (!move_bytes(relay, error))
            return false;
        if (!filter(relay->call, &relay->conversation, state, error))
            return false;
        frame_output(&relay->frames_out, false, &relay->conversation.to_git);
    }
    return true;
}

bool git_relay_run(const GitCall *call, Child *ssh, ConversationFilter *filter, void *state, Error *error) {
    AUTO(git_relay_free) GitRelay relay = {.call = call, .ssh = ssh};
    if (!descriptor_set_nonblocking(call->stub))
        return error_errno(error, "cannot set up the connection to git");
    if (!converse(&relay, filter, state, error)) {
        child_end(ssh);
        // A frame may have been sent in part, and the refusal has to follow a whole one.
        send_all(call, &relay.frames_out, &(Error){0});
        return false;
    }
    child_finish(ssh);
    pass_errors(&relay);
    frame_exit(&relay.frames_out, ssh->status);
    return send_all(call, &relay.frames_out, error);
}

bool git_relay_captured(const GitCall *call, Captured *captured, Error *error) {
    AUTO_BUFFER Buffer frames = {0};
    frame_output(&frames, false, &captured->output);
    frame_output(&frames, true, &captured->errors);
    frame_exit(&frames, captured->status);
    return send_all(call, &frames, error);
}
