// What another machine sends: its greeting, a changeset, a launch, and a fleet's envelope.
#include "cli/fleet/envelope.h"
#include "cli/remote/changeset.h"
#include "cli/remote/client.h"
#include "cli/remote/launch_wire.h"
#include "tests/fuzz/fuzz.h"

static bool check_change(const char *path, Entry *entry, const void *contents, void *context, Error *error) {
    fuzz_require(entry->kind <= ENTRY_FOLDER && entry->mode <= 07777);
    hash_of(contents, entry->size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    fuzz_require(remote_read_greeting((const char *)data, size, (char[32]){0}, &error) <= (long)size);
    changeset_parse(data, size, check_change, NULL, &error);
    AUTO_LAUNCH Launch launch = {0};
    AUTO_MESSAGE Message message = {0};
    buffer_append(&message.body, data, size);
    launch_wire_get(&message, &launch);
    AUTO_ENVELOPE Envelope envelope = {0};
    char nobody[FLEET_KEY_SIZE] = "1111111111111111111111111111111111111111111111111111111111111111";
    fuzz_require(
        !envelope_open((const char *)data, size, &(StringList){(char *[]){nobody, NULL}, 1}, &envelope, &error));
    return 0;
}
