#include "helper/recorder/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/audit/record.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/policy/source.h"
#include "lib/proto/recorder_protocol.h"

enum { DEFAULT_FILE_SIZE = 64 << 20, SMALLEST_FILE_SIZE = 4 << 10 };

static bool apply(const char *key, const json_t *value, AuditSettings *settings, Error *error) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    if (strcmp(key, "version") == 0) {
        if (json_integer_value(value) != AUDIT_FORMAT)
            return error_set(error, "must be %d", AUDIT_FORMAT);
    } else if (strcmp(key, "keep") == 0) {
        if (!units_parse_duration(text, &settings->keep_ms, error))
            return false;
    } else if (strcmp(key, "file_size") == 0) {
        if (!units_parse_size(text, &settings->file_size, error))
            return false;
        if (settings->file_size < SMALLEST_FILE_SIZE)
            return error_set(error, "must be at least 4K");
    } else if (strcmp(key, "syslog") == 0) {
        if (!json_is_boolean(value))
            return error_set(error, "must be true or false");
        settings->syslog = json_is_true(value);
    } else {
        return error_set(error, "unknown key; the keys are file_size, keep, syslog and version");
    }
    return true;
}

bool audit_settings_load(const char *path, AuditSettings *settings, Error *error) {
    *settings = (AuditSettings){.file_size = DEFAULT_FILE_SIZE};
    AUTO_SOURCE Source source = {0};
    if (!source_read(path, &source, error))
        return error->code == ENOENT;
    if (!json_is_object(source.document))
        return error_set(error, "%s must hold an object, in { }", path);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(source.document, key, value) {
        if (!apply(key, value, settings, error)) {
            error_wrap(error, "%s", key);
            return source_locate(&source, error);
        }
    }
    return true;
}

json_t *audit_settings_digests(void) {
    static const char *const paths[] = {LAYOUT_CEILING, LAYOUT_SETTINGS, AUDIT_SETTINGS};
    json_t *digests = json_object();
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_BUFFER Buffer contents = {0};
        bool found = file_read(AT_FDCWD, paths[i], SOURCE_MAX_BYTES, &contents, &(Error){0});
        char hash[AUDIT_HASH_SIZE];
        audit_hash(buffer_text(&contents), contents.length, hash);
        json_object_set_new(digests, paths[i], found ? json_string(hash) : json_null());
    }
    return digests;
}
