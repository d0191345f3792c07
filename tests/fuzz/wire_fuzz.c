// Frames from a socket, as every program receives them.
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/proto/wire.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int ends[2];
    fuzz_require(descriptor_socket_pair(ends));
    size_t sent = size < 65536 ? size : 65536;
    fuzz_require(descriptor_write_all(ends[0], data, sent));
    close(ends[0]);
    AUTO_MESSAGE Message message = {0};
    for (Error error = {0}; wire_await(ends[1], &message, NO_DEADLINE, &error);) {
        fuzz_require(message.body.length < sent);
        while (wire_has_more(&message))
            fuzz_require(strlen(wire_get_text(&message)) < sent);
    }
    close(ends[1]);
    return 0;
}
