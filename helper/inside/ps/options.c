#include "helper/inside/ps/options.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

bool options_remain(OptionReader *reader) {
    if (reader->cluster && *reader->cluster)
        return true;
    const char *word = *reader->words;
    if (!word || word[0] != '-' || !word[1])
        return false;
    reader->words++;
    reader->cluster = word + 1;
    return strcmp(word, "--") != 0;
}

bool options_next(OptionReader *reader, const char *known, char *letter, const char **value, Error *error) {
    *letter = *reader->cluster++;
    *value = "";
    const char *entry = strchr(known, *letter);
    if (*letter == '-')
        return error_set(error, "there is no option --%s here", reader->cluster);
    if (!entry || *letter == ':')
        return error_set(error, "there is no option -%c here", *letter);
    if (entry[1] != ':')
        return true;
    if (!*reader->cluster && !*reader->words)
        return error_set(error, "-%c needs a value", *letter);
    *value = *reader->cluster ? reader->cluster : *reader->words++;
    reader->cluster = NULL;
    return true;
}

void options_split(StringList *pieces, const char *text) {
    while (*text) {
        size_t length = strcspn(text, ", \t\n");
        if (length > 0)
            list_adopt(pieces, string_format("%.*s", (int)length, text));
        text += length > 0 ? length : 1;
    }
}

static bool parse_value(Selector selector, const char *text, uint64_t *number, Error *error) {
    const struct passwd *user = selector == BY_USER ? getpwnam(text) : NULL;
    if (user) {
        *number = user->pw_uid;
        return true;
    }
    // A terminal is spelt /dev/ttys003, ttys003 or s003.
    const char *digits = text;
    if (selector == BY_TERMINAL)
        digits = path_name(text) + strspn(path_name(text), "tys");
    if (!units_parse_count(digits, 0, INT32_MAX, number, error)) {
        static const char *const kinds[SELECTOR_COUNT] = {"process ID", "process ID", "process group", "user",
                                                          "terminal"};
        return error_set(error, "'%s' is not a %s", text, kinds[selector]);
    }
    if (selector == BY_GROUP && *number == 0)
        *number = (uint64_t)getpgrp();
    return true;
}

bool selection_add(Selection *selection, Selector selector, const char *values, Error *error) {
    AUTO_LIST StringList pieces = {0};
    options_split(&pieces, values);
    // An unset variable in `pkill -P "$pid"` must not come to mean every process.
    if (pieces.count == 0)
        return error_set(error, "an option has an empty list");
    for (size_t i = 0; i < pieces.count; i++) {
        uint64_t number = 0;
        if (!parse_value(selector, pieces.items[i], &number, error))
            return false;
        list_adopt(&selection->wanted[selector], string_format("%" PRIu64, number));
    }
    return true;
}

size_t selection_count(const Selection *selection) {
    size_t count = 0;
    for (Selector each = 0; each < SELECTOR_COUNT; each++)
        count += selection->wanted[each].count > 0;
    return count;
}

size_t selection_count_met(const Selection *selection, const Process *process) {
    const int64_t values[SELECTOR_COUNT] = {process->pid, process->parent, process->group, process->uid,
                                            process->terminal};
    size_t count = 0;
    for (Selector each = 0; each < SELECTOR_COUNT; each++) {
        AUTO_FREE char *value = string_format("%" PRId64, values[each]);
        count += list_contains(&selection->wanted[each], value);
    }
    return count;
}

void selection_free(Selection *selection) {
    for (Selector each = 0; each < SELECTOR_COUNT; each++)
        list_free(&selection->wanted[each]);
}
