// helper.conf, the one text that root reads.
#include "lib/base/buffer.h"
#include "lib/base/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, data, size);
    Settings settings;
    if (settings_parse(text.data, &settings, &(Error){0}))
        fuzz_require(settings.first_uid > 0 && settings.first_uid <= settings.last_uid && settings.volume[0] == '/');
    return 0;
}
