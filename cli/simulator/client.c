// The end of a call that runs inside, as the agent. It has no say in anything: it does with the agent's files what the
// bridge tells it.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/client/inside.h"
#include "cli/simulator/app.h"
#include "cli/simulator/bridge.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/proto/protocol.h"
#include "lib/proto/simctl_protocol.h"

static bool write_output(Message *message, Error *error) {
    int stream = wire_get_number(message, 1) ? STDERR_FILENO : STDOUT_FILENO;
    size_t size = 0;
    const void *bytes = wire_get_bytes(message, &size);
    if (!descriptor_write_all(stream, bytes, size))
        return error_errno(error, "cannot write the output");
    return true;
}

static bool redirect_output(const char *path, Error *error) {
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return error_errno(error, "cannot write %s", path);
    if (dup2(file, STDOUT_FILENO) < 0)
        return error_errno(error, "cannot write %s", path);
    return true;
}

static bool take_message(int bridge, Message *message, Error *error) {
    if (message->type == SIMCTL_OUTPUT)
        return write_output(message, error);
    if (message->type == SIMCTL_SAVE)
        return redirect_output(wire_get_text(message), error);
    if (message->type == SIMCTL_SEND_APP) {
        // A bridge that refuses the app hangs up. Its reason is still there to be read.
        bool is_sent = app_send(bridge, wire_get_text(message), error);
        return is_sent || error->code == EPIPE || error->code == ECONNRESET;
    }
    if (message->type != WIRE_FAILED)
        return error_set(error, "unexpected message of type %u", message->type);
    wire_get_number(message, INT32_MAX);
    return error_set(error, "%s", wire_get_text(message));
}

int simctl_call(const StringList *words, Error *error) {
    AUTO_CLOSE int bridge = inside_connect(error);
    if (bridge < 0)
        return -1;
    AUTO_MESSAGE Message request = {.type = INSIDE_SIMCTL};
    AUTO_MESSAGE Message message = {0};
    wire_put_list(&request, words);
    if (!wire_call(bridge, &request, &message, error))
        return -1;
    for (;;) {
        if (!wire_receive(bridge, &message, NO_DEADLINE, error)) {
            error_wrap(error, "the bridge to the simulator gave no answer");
            return -1;
        }
        if (message.type == SIMCTL_EXIT)
            return (int)wire_get_number(&message, UINT8_MAX);
        if (!take_message(bridge, &message, error))
            return -1;
    }
}
