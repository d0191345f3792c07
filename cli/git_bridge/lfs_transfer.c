#include "cli/git_bridge/lfs_transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/git/pkt_line.h"

#define AUTO_LFS_MESSAGE AUTO(lfs_message_free)
#define PUT_OBJECT "put-object"

// A request or a reply. Start one as {0}.
typedef struct {
    StringList head;  // the command or status, then each argument as KEY=VALUE
    StringList lines; // what follows the delimiter
    bool has_delimiter;
    size_t size; // in the input; 0 while it has not all come
} LfsMessage;

// What the judge of a request works on. It may change the message.
typedef struct {
    const GitCall *call;
    LfsTransfer *transfer;
    LfsMessage *message;
    const char *operand; // what follows the command's name, or ""
} Request;

static void lfs_message_free(LfsMessage *message) {
    list_free(&message->head);
    list_free(&message->lines);
}

static bool refuse_malformed(Error *error) {
    return error_set(error, "a message of git-lfs-transfer is malformed, or over the limit of 512K");
}

static bool carries_object(const LfsMessage *message) {
    return message->head.count > 0 && text_starts_with(message->head.items[0], PUT_OBJECT " ");
}

// Reads up to the flush packet, or to the start of an object's data.
static bool read_message(const Buffer *input, LfsMessage *message, Error *error) {
    for (size_t used = 0; used <= FILTER_MAX_HELD_BYTES;) {
        PktLine packet = pkt_line_read(buffer_text(input) + used, input->length - used);
        if (packet.kind == PKT_INCOMPLETE && input->length <= FILTER_MAX_HELD_BYTES)
            return true;
        if (packet.kind == PKT_INCOMPLETE || packet.kind == PKT_MALFORMED || packet.length > PKT_LINE_MAX_TEXT)
            break;
        used += packet.size;
        if (packet.kind == PKT_DATA) {
            list_adopt(message->has_delimiter ? &message->lines : &message->head, pkt_line_text(&packet));
            continue;
        }
        if (message->head.count == 0)
            break;
        if (packet.kind == PKT_DELIMITER)
            message->has_delimiter = true;
        if (packet.kind == PKT_FLUSH || carries_object(message)) {
            message->size = used;
            return true;
        }
    }
    return refuse_malformed(error);
}

static void write_message(Buffer *output, const LfsMessage *message) {
    for (size_t i = 0; i < message->head.count; i++)
        pkt_line_append(output, message->head.items[i]);
    if (message->has_delimiter)
        buffer_append_text(output, PKT_LINE_DELIMITER);
    for (size_t i = 0; i < message->lines.count; i++)
        pkt_line_append(output, message->lines.items[i]);
    if (!message->has_delimiter || !carries_object(message))
        buffer_append_text(output, PKT_LINE_FLUSH);
}

// A line of a batch starts with "OID SIZE". Adds its words.
static bool read_object_line(const char *line, StringList *words, uint64_t *size) {
    list_split(words, line, ' ');
    return words->count >= 2 && units_parse_count(words->items[1], 0, INT64_MAX, size, &(Error){0});
}

static bool is_upload(const LfsTransfer *transfer) {
    return strcmp(transfer->operation, LFS_UPLOAD) == 0;
}

static bool judge_batch(const Request *request, Error *error) {
    request->transfer->awaited = REPLY_BATCH;
    const StringList *lines = &request->message->lines;
    LfsBatch batch = {0};
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_LIST StringList words = {0};
        uint64_t size = 0;
        if (!read_object_line(lines->items[i], &words, &size) || !lfs_batch_add(&batch, words.items[0], size))
            return error_set(error, "the batch is malformed, or has over %d objects", LFS_MAX_BATCH_OBJECTS);
    }
    if (!is_upload(request->transfer) || batch.count == 0)
        return true;
    AUTO_FREE char *question = lfs_upload_question(request->call->repository, &batch);
    return git_call_ask(request->call, GIT_CHANGE_LFS, question, "the upload", error);
}

// The request's arguments give way to those of the server's offer.
static bool judge_transfer(const Request *request, Error *error) {
    AUTO_MESSAGE Message query = {.type = GIT_FIND_OFFER};
    AUTO_MESSAGE Message offer = {0};
    wire_put_text(&query, request->operand);
    if (!wire_call(request->call->supervisor, &query, &offer, error))
        return false;
    StringList *head = &request->message->head;
    StringList written = {0};
    list_add(&written, head->items[0]);
    list_split(&written, wire_get_text(&offer), ' ');
    list_free(head);
    *head = written;
    const char *size = variables_get(head, "size");
    return units_parse_count(size ? size : "", 0, INT64_MAX, &request->transfer->bytes_left, error);
}

static bool judge_lock(const Request *request, Error *error) {
    const char *path = variables_get(&request->message->head, "path");
    AUTO_FREE char *question = lfs_lock_question(request->call->repository, path ? path : "");
    return git_call_ask(request->call, GIT_CHANGE_LFS, question, "the lock", error);
}

static bool judge_unlock(const Request *request, Error *error) {
    const char *force = variables_get(&request->message->head, "force");
    bool by_force = force && strcmp(force, "false") != 0;
    AUTO_FREE char *question = lfs_unlock_question(request->call->repository, request->operand, by_force);
    return git_call_ask(request->call, GIT_CHANGE_LFS, question, "the unlock", error);
}

static const struct {
    const char *name;
    const char *operation; // the one in which it may be used, or NULL for both
    bool (*judge)(const Request *request, Error *error);
} commands[] = {
    {"version"},
    {"quit"},
    {"list-lock"},
    {"list-locks"},
    {"batch", NULL, judge_batch},
    {"get-object", LFS_DOWNLOAD, judge_transfer},
    {PUT_OBJECT, LFS_UPLOAD, judge_transfer},
    {"verify-object", LFS_UPLOAD, judge_transfer},
    {"lock", LFS_UPLOAD, judge_lock},
    {"unlock", LFS_UPLOAD, judge_unlock},
};

// Of two arguments with one key, the server might take the one that the person did not see.
static bool has_plain_arguments(const LfsMessage *message) {
    AUTO_JSON *keys = json_object();
    for (size_t i = 1; i < message->head.count; i++) {
        const char *argument = message->head.items[i];
        size_t length = strspn(argument, "abcdefghijklmnopqrstuvwxyz-");
        AUTO_FREE char *key = string_format("%.*s", (int)length, argument);
        if (argument[length] != '=' || json_object_get(keys, key))
            return false;
        json_object_set_new(keys, key, json_true());
    }
    return true;
}

static bool judge_request(const GitCall *call, LfsTransfer *transfer, LfsMessage *message, Error *error) {
    AUTO_FREE char *name = string_copy(message->head.items[0]);
    char *blank = strchr(name, ' ');
    if (blank)
        *blank = '\0';
    if (!has_plain_arguments(message))
        return refuse_malformed(error);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) != 0)
            continue;
        if (commands[i].operation && strcmp(commands[i].operation, transfer->operation) != 0)
            break;
        transfer->awaited = REPLY_PLAIN;
        if (!commands[i].judge)
            return true;
        return commands[i].judge(&(Request){call, transfer, message, blank ? blank + 1 : ""}, error);
    }
    return error_set(error, "'%.40s' is not a command of an LFS %s", name, transfer->operation);
}

// git-lfs shows nothing of what ssh prints, so the reason goes in a reply.
static void reply_with_refusal(Conversation *conversation, const Error *error) {
    AUTO_LFS_MESSAGE LfsMessage reply = {.has_delimiter = true};
    list_add(&reply.head, "status 403");
    list_adopt(&reply.lines, string_format("sandvault: %s", error->message));
    write_message(&conversation->to_git, &reply);
}

static bool take_request(const GitCall *call, Conversation *conversation, LfsTransfer *transfer, Error *error) {
    AUTO_LFS_MESSAGE LfsMessage request = {0};
    if (!read_message(&conversation->from_git, &request, error))
        return false;
    if (request.size == 0)
        return true;
    buffer_consume(&conversation->from_git, request.size);
    bool data_follows = carries_object(&request) && request.has_delimiter;
    if (judge_request(call, transfer, &request, error)) {
        write_message(&conversation->to_server, &request);
        transfer->is_sending = data_follows;
        return true;
    }
    if (error->code == EPIPE || data_follows)
        return false;
    git_call_record_denial(call, error);
    reply_with_refusal(conversation, error);
    transfer->awaited = REPLY_NONE;
    return true;
}

static void move_packet(const PktLine *packet, Buffer *from, Buffer *to) {
    buffer_append(to, from->data, packet->size);
    buffer_consume(from, packet->size);
}

static bool pass_object_data(Conversation *conversation, LfsTransfer *transfer, Error *error) {
    while (transfer->is_sending) {
        PktLine packet = pkt_line_read(buffer_text(&conversation->from_git), conversation->from_git.length);
        if (packet.kind == PKT_INCOMPLETE)
            return true;
        if (packet.kind != PKT_DATA && packet.kind != PKT_FLUSH)
            return refuse_malformed(error);
        if (packet.length > transfer->bytes_left)
            return error_set(error, "the object is larger than the size that was approved");
        transfer->bytes_left -= packet.length;
        transfer->is_sending = packet.kind == PKT_DATA;
        move_packet(&packet, &conversation->from_git, &conversation->to_server);
    }
    return true;
}

// `*line` is "OID SIZE ACTION KEY=VALUE...". Its keys go to the supervisor, and git gets only those that tell a time.
static bool take_offer(const GitCall *call, const LfsTransfer *transfer, char **line, Error *error) {
    enum { OID, SIZE, ACTION, FIRST_ARGUMENT };
    AUTO_LIST StringList words = {0};
    uint64_t size = 0;
    if (!read_object_line(*line, &words, &size) || words.count < FIRST_ARGUMENT)
        return refuse_malformed(error);
    AUTO_BUFFER Buffer shown = {0}, offer = {0};
    text_append(&shown, "%s %s %s", words.items[OID], words.items[SIZE], words.items[ACTION]);
    text_append(&offer, "size=%" PRIu64, size);
    for (size_t i = FIRST_ARGUMENT; i < words.count; i++)
        text_append(text_starts_with(words.items[i], "expires-") ? &shown : &offer, " %s", words.items[i]);
    free(*line);
    *line = string_copy(shown.data);
    if (strcmp(words.items[ACTION], transfer->operation) != 0)
        return true;
    AUTO_MESSAGE Message request = {.type = GIT_OFFER};
    wire_put_text(&request, words.items[OID]);
    wire_put_text(&request, offer.data);
    return git_call_request(call, &request, error);
}

static bool take_batch_reply(const GitCall *call, Conversation *conversation, LfsTransfer *transfer, Error *error) {
    AUTO_LFS_MESSAGE LfsMessage reply = {0};
    if (!read_message(&conversation->from_server, &reply, error))
        return false;
    if (reply.size == 0)
        return true;
    buffer_consume(&conversation->from_server, reply.size);
    bool lists_objects = text_starts_with(reply.head.items[0], "status 2");
    for (size_t i = 0; lists_objects && i < reply.lines.count; i++)
        if (!take_offer(call, transfer, &reply.lines.items[i], error))
            return false;
    write_message(&conversation->to_git, &reply);
    transfer->awaited = REPLY_NONE;
    return true;
}

static bool take_reply(const GitCall *call, Conversation *conversation, LfsTransfer *transfer, Error *error) {
    if (transfer->awaited == REPLY_BATCH)
        return take_batch_reply(call, conversation, transfer, error);
    for (;;) {
        PktLine packet = pkt_line_read(buffer_text(&conversation->from_server), conversation->from_server.length);
        if (packet.kind == PKT_INCOMPLETE)
            return true;
        // What a server says unasked could be taken for the reply to the next request.
        if (packet.kind == PKT_MALFORMED || transfer->awaited == REPLY_NONE)
            return error_set(error, "the server does not speak git-lfs-transfer");
        move_packet(&packet, &conversation->from_server, &conversation->to_git);
        if (packet.kind == PKT_FLUSH)
            transfer->awaited = REPLY_NONE;
    }
}

bool lfs_transfer_filter(const GitCall *call, Conversation *conversation, void *state, Error *error) {
    LfsTransfer *transfer = state;
    if (!take_reply(call, conversation, transfer, error))
        return false;
    // One request at a time, so that it is known which reply is that to a batch.
    if (transfer->awaited == REPLY_NONE && !transfer->is_sending && !take_request(call, conversation, transfer, error))
        return false;
    return pass_object_data(conversation, transfer, error);
}
