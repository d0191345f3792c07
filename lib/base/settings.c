#include "lib/base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/file.h"
#include "lib/base/layout.h"

static const struct {
    const char *key;
    size_t offset;
    uint64_t minimum, maximum;
} numbers[] = {
    {"first_uid", offsetof(Settings, first_uid), 500, INT32_MAX - 1},
    {"last_uid", offsetof(Settings, last_uid), 500, INT32_MAX - 1},
    {"max_projects", offsetof(Settings, max_projects), 1, 900},
    {"max_sessions", offsetof(Settings, max_sessions), 1, 100000},
};

static bool assign(Settings *settings, const char *key, const char *value, Error *error) {
    if (strcasecmp(key, "volume") == 0)
        return (value[0] == '/' && snprintf(settings->volume, VOLUME_PATH_SIZE, "%s", value) < VOLUME_PATH_SIZE) ||
               error_set(error, "volume must be an absolute path of under %d bytes", VOLUME_PATH_SIZE);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcasecmp(key, numbers[i].key) != 0)
            continue;
        char *end = NULL;
        uint64_t number = strtoull(value, &end, 10);
        *(uint64_t *)((char *)settings + numbers[i].offset) = number;
        return (!*end && number >= numbers[i].minimum && number <= numbers[i].maximum) ||
               error_set(error, "%s must be a number from %d to %d", key, (int)numbers[i].minimum,
                         (int)numbers[i].maximum);
    }
    return error_set(error, "unknown key '%s'; the keys are first_uid, last_uid, max_projects, max_sessions, volume",
                     key);
}

bool settings_parse(const char *text, Settings *settings, Error *error) {
    *settings = (Settings){LAYOUT_FIRST_UID, LAYOUT_LAST_UID, 500, 2048, LAYOUT_STATE};
    AUTO_FREE char *copy = string_copy(strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text);
    char *rest = copy;
    for (int number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        size_t length = strcspn(line, "#");
        while (length > 0 && strchr(" \t\r", line[length - 1]))
            length--;
        line[length] = '\0';
        line += strspn(line, " \t");
        const char *key = strsep(&line, " \t=");
        if ((*key || line) && !assign(settings, key, line ? line + strspn(line, " \t=") : "", error))
            return error_wrap(error, "%s:%d", LAYOUT_SETTINGS, number);
    }
    return settings->first_uid <= settings->last_uid ||
           error_set(error, "%s: first_uid is above last_uid", LAYOUT_SETTINGS);
}

bool settings_read(Settings *settings, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, LAYOUT_SETTINGS, 64 << 10, &text, error) && error->code != ENOENT)
        return false;
    if (strlen(buffer_text(&text)) != text.length)
        return error_set(error, "%s is not UTF-8; save it again as that", LAYOUT_SETTINGS);
    return settings_parse(buffer_text(&text), settings, error);
}
