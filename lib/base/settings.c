#include "lib/base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/file.h"
#include "lib/base/layout.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum { MAX_FILE_BYTES = 64 << 10, LOWEST_UID = 500, HIGHEST_UID = INT32_MAX - 1 };

static bool set_number(uint64_t *setting, const char *key, const char *value, int minimum, int maximum, Error *error) {
    char *end = NULL;
    uint64_t number = strtoull(value, &end, 10);
    if (*end != '\0' || number < (uint64_t)minimum || number > (uint64_t)maximum)
        return error_set(error, "%s is %s, but must be a number from %d to %d, with no quotes", key, value, minimum,
                         maximum);
    *setting = number;
    return true;
}

static bool set_volume(Settings *settings, const char *value, Error *error) {
    if (value[0] != '/' || strlen(value) >= sizeof settings->volume)
        return error_set(error, "volume must be an absolute path of under %d bytes, with no quotes", VOLUME_PATH_SIZE);
    memcpy(settings->volume, value, strlen(value) + 1);
    return true;
}

static bool set_key(Settings *settings, const char *key, const char *value, Error *error) {
    if (strcasecmp(key, "first_uid") == 0)
        return set_number(&settings->first_uid, key, value, LOWEST_UID, HIGHEST_UID, error);
    if (strcasecmp(key, "last_uid") == 0)
        return set_number(&settings->last_uid, key, value, LOWEST_UID, HIGHEST_UID, error);
    if (strcasecmp(key, "max_projects") == 0)
        return set_number(&settings->max_projects, key, value, 1, 900, error);
    if (strcasecmp(key, "max_sessions") == 0)
        return set_number(&settings->max_sessions, key, value, 1, 100000, error);
    if (strcasecmp(key, "volume") == 0)
        return set_volume(settings, value, error);
    return error_set(error, "unknown key '%s'; the keys are first_uid, last_uid, max_projects, max_sessions, volume",
                     key);
}

// Cuts off the line's comment, and the blanks at both of its ends.
static char *trim(char *line) {
    size_t length = strcspn(line, "#");
    while (length > 0 && strchr(" \t\r", line[length - 1]))
        length--;
    line[length] = '\0';
    return line + strspn(line, " \t");
}

bool settings_parse(const char *text, Settings *settings, Error *error) {
    *settings = (Settings){.first_uid = LAYOUT_FIRST_UID,
                           .last_uid = LAYOUT_LAST_UID,
                           .max_projects = 500,
                           .max_sessions = 2048,
                           .volume = LAYOUT_STATE};
    // Other files go through lib/base/encoding.h. Root reads this one, and must not load iconv's libraries, so it takes
    // UTF-8 alone and only skips the byte-order mark that some editors write.
    if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        text += strlen(UTF8_MARK);
    AUTO_FREE char *copy = string_copy(text);
    char *rest = copy;
    for (int number = 1; rest; number++) {
        char *line = trim(strsep(&rest, "\n"));
        if (line[0] == '\0')
            continue;
        const char *key = strsep(&line, " \t=");
        const char *value = line ? line + strspn(line, " \t=") : "";
        if (!set_key(settings, key, value, error))
            return error_wrap(error, "%s:%d", LAYOUT_SETTINGS, number);
    }
    if (settings->first_uid > settings->last_uid)
        return error_set(error, "%s: first_uid is above last_uid", LAYOUT_SETTINGS);
    return true;
}

bool settings_read(Settings *settings, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, LAYOUT_SETTINGS, MAX_FILE_BYTES, &text, error) && error->code != ENOENT)
        return false;
    if (strlen(buffer_text(&text)) != text.length)
        return error_set(error, "%s is not UTF-8: it has a NUL byte, as UTF-16 does; save it as UTF-8",
                         LAYOUT_SETTINGS);
    return settings_parse(buffer_text(&text), settings, error);
}
