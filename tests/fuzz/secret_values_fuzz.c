// What a secret's command prints, a secret's file, and the settings that hold the registries' tokens.
#include "cli/secrets/netrc.h"
#include "cli/secrets/registries.h"
#include "cli/secrets/value_text.h"
#include "helper/supervisor/value_expiry.h"
#include "lib/policy/keys.h"
#include "tests/fuzz/fuzz.h"

static size_t count_lines(const Buffer *text) {
    size_t count = 0;
    for (const char *at = buffer_text(text); (at = strpbrk(at, "\r\n")); at++)
        count++;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // Or the readers would open that file of whoever runs this.
    setenv("NETRC", "/nonexistent", 1);
    AUTO(registry_file_free) RegistryFile file = {0};
    buffer_append(&file.text, data, size);
    const char *text = buffer_text(&file.text);
    AUTO_FREE char *printed = value_from_output(&file.text, &(Error){0});
    fuzz_require(!printed || secret_check_value(printed, &(Error){0}));
    AUTO_FREE char *kept = value_from_file("token", text, "KEY", &(Error){0});
    fuzz_require(!kept || secret_check_value(kept, &(Error){0}));
    value_find_expiry(text, &(int64_t){0});
    free(netrc_find(text, "a.test"));

    AUTO_REGISTRIES Registries registries = {0};
    registry_parse_npmrc(&registries, &file);
    registry_parse_pip(&registries, &file);
    registry_parse_uv(&registries, &file);
    registry_parse_cargo(&registries, &file, &file);
    // No setting can add a line of its own to the files inside, or leave a secret with no limit on its requests.
    fuzz_require(count_lines(&registries.npmrc) <= 2 * registries.count);
    fuzz_require(count_lines(&registries.netrc) <= registries.count);
    for (size_t i = 0; i < registries.count; i++)
        fuzz_require(registries.items[i].allow.count > 0);
    return 0;
}
