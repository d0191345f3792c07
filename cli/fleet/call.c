#include "cli/fleet/call.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

enum { CHUNK_BYTES = 1 << 16, OBJECT_MAX_BYTES = 1 << 20 };

// How far the search for the start of the JSON has got.
typedef enum { AT_LINE_START, IN_LINE, IN_JSON } OutputState;

// Sends what the socket will take. Returns false once nothing more is to be sent.
static bool send_input(int socket, const Buffer *input, size_t *sent) {
    if (!input || *sent == input->length)
        return false;
    ssize_t count = write(socket, input->data + *sent, input->length - *sent);
    if (count > 0) {
        *sent += (size_t)count;
        return true;
    }
    // Any other error means that the script has failed. Its exit status and its own message will say why.
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

// How many of the bytes come before the first line that starts with "{".
static size_t count_login_output(const char *bytes, size_t size, OutputState *state) {
    if (*state == IN_JSON)
        return 0;
    for (size_t at = 0; at < size; at++) {
        if (*state == AT_LINE_START && bytes[at] == '{') {
            *state = IN_JSON;
            return at;
        }
        *state = bytes[at] == '\n' ? AT_LINE_START : IN_LINE;
    }
    return size;
}

// Sends and receives at once, so that neither side can block the other.
static bool exchange(int socket, const Call *call, Error *error) {
    size_t sent = 0;
    uint64_t received = 0;
    bool is_sending = true;
    OutputState state = AT_LINE_START;
    for (;;) {
        if (is_sending && !send_input(socket, call->input, &sent)) {
            shutdown(socket, SHUT_WR);
            is_sending = false;
        }
        descriptor_wait(socket, is_sending ? POLLIN | POLLOUT : POLLIN, NO_DEADLINE);
        char bytes[CHUNK_BYTES];
        ssize_t count = read(socket, bytes, sizeof bytes);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (count <= 0)
            return true;
        received += (uint64_t)count;
        if (received > call->limit)
            return error_set(error, "its answer is over the limit of %llu bytes", (unsigned long long)call->limit);
        size_t skipped = count_login_output(bytes, (size_t)count, &state);
        size_t kept = (size_t)count - skipped;
        if (call->output)
            buffer_append(call->output, bytes + skipped, kept);
        else if (!descriptor_write_all(call->file, bytes + skipped, kept))
            return error_errno(error, "cannot keep its answer");
    }
}

bool call_host(const Destination *destination, const Call *call, Error *error) {
    AUTO_TRANSPORT Transport transport = NO_TRANSPORT;
    if (!transport_open(destination, call->script, TRANSPORT_BYTES, &transport, error))
        return false;
    if (!exchange(transport.socket, call, error))
        return false;
    if (transport_finish(&transport, error) == 0)
        return true;
    if (strstr(error->message, "sudo: "))
        error_set(error, "this needs root there, or sudo with no password (%.800s)", error->message);
    return false;
}

json_t *call_for_object(const Destination *destination, const char *script, const Buffer *input, Error *error) {
    AUTO_BUFFER Buffer output = {0};
    Call call = {.script = script, .input = input, .output = &output, .limit = OBJECT_MAX_BYTES};
    if (!call_host(destination, &call, error))
        return NULL;
    json_t *object = json_loads(buffer_text(&output), JSON_DISABLE_EOF_CHECK, NULL);
    if (!object)
        error_set(error, "its answer is not sandvault's; see what a login there prints");
    return object;
}
