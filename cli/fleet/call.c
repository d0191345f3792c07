#include "cli/fleet/call.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

enum { CHUNK = 1 << 16, OBJECT_MAX_BYTES = 1 << 20 };

// Whether more remains. A script that takes no more has failed, and will say why.
static bool feed(int socket, const Buffer *input, size_t *sent) {
    ssize_t count = input && *sent < input->length ? write(socket, input->data + *sent, input->length - *sent) : 0;
    *sent += count > 0 ? (size_t)count : 0;
    if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
        return true;
    shutdown(socket, SHUT_WR);
    return false;
}

// How many of the bytes come before the first line that starts with "{". `last` is the byte before them, and then 0.
static size_t skip_chatter(const char *bytes, size_t size, int *last) {
    size_t at = 0;
    for (; *last && at < size; at++) {
        *last = *last == '\n' && bytes[at] == '{' ? 0 : bytes[at] == '\n' ? '\n' : ' ';
        if (!*last)
            break;
    }
    return at;
}

static bool exchange(int socket, const Call *call, Error *error) {
    char bytes[CHUNK];
    size_t sent = 0;
    uint64_t received = 0;
    int last = '\n';
    for (bool is_sending = true;;) {
        is_sending = is_sending && feed(socket, call->input, &sent);
        descriptor_wait(socket, is_sending ? POLLIN | POLLOUT : POLLIN, NO_DEADLINE);
        ssize_t count = read(socket, bytes, sizeof bytes);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (count <= 0)
            return true;
        if ((received += (uint64_t)count) > call->limit)
            return error_set(error, "its answer is over the limit of %llu bytes", (unsigned long long)call->limit);
        size_t skipped = skip_chatter(bytes, (size_t)count, &last);
        if (call->output)
            buffer_append(call->output, bytes + skipped, (size_t)count - skipped);
        else if (!descriptor_write_all(call->file, bytes + skipped, (size_t)count - skipped))
            return error_errno(error, "cannot keep its answer");
    }
}

bool call_host(const Destination *destination, const Call *call, Error *error) {
    AUTO_TRANSPORT Transport transport = NO_TRANSPORT;
    if (!transport_open(destination, call->script, false, &transport, error) ||
        !exchange(transport.socket, call, error))
        return false;
    if (transport_finish(&transport, error) == 0)
        return true;
    if (strstr(error->message, "sudo: "))
        error_set(error, "this needs root there, or sudo with no password (%.800s)", error->message);
    return false;
}

json_t *call_for_object(const Destination *destination, const char *script, const Buffer *input, Error *error) {
    AUTO_BUFFER Buffer output = {0};
    if (!call_host(destination, &(Call){script, input, &output, .limit = OBJECT_MAX_BYTES}, error))
        return NULL;
    json_t *object = json_loads(buffer_text(&output), JSON_DISABLE_EOF_CHECK, NULL);
    if (!object)
        error_set(error, "its answer is not sandvault's; see what a login there prints");
    return object;
}
