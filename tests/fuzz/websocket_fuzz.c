// The frames of a WebSocket's server, whole and in pieces of the size that the first byte gives.
#include "helper/gateway/websocket_frames.h"
#include "tests/fuzz/fuzz.h"

#define KEY "sk-sk/key"

static void count_bytes(const char *bytes, size_t size, bool ends_message, void *total) {
    *(size_t *)total += size;
}

static bool feed(const char *bytes, size_t size, size_t piece, Buffer *clean) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    scrubber_add(&scrubber, KEY, "");
    size_t message_bytes = 0;
    FrameStream stream = {.scrubber = &scrubber, .read_message = count_bytes, .context = &message_bytes};
    for (size_t at = 0; at < size; at += piece)
        if (!frame_stream_feed(&stream, bytes + at, size - at < piece ? size - at : piece, clean))
            return false;
    fuzz_require(message_bytes <= size);
    // Between frames nothing is held back, and no length has changed.
    bool is_between_frames = stream.header_length == 0;
    fuzz_require(!is_between_frames || clean->length == size);
    return is_between_frames;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer whole = {0}, pieced = {0};
    bool is_complete = feed((const char *)data, size, size, &whole);
    fuzz_require(feed((const char *)data, size, size ? data[0] % 16 + 1U : 1, &pieced) == is_complete);
    fuzz_require(!is_complete || memcmp(buffer_text(&whole), buffer_text(&pieced), whole.length) == 0);
    return 0;
}
