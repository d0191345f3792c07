#include "cli/doctor/safe_text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.'-"
#define OPENING_MARKS "(`"
#define CLOSING_MARKS ")`.,:;"

enum { MAX_TEXT_BYTES = 1024, MAX_NUMBER_LENGTH = 6, MAX_PROGRAM_BYTES = 256 << 20, LAST_ERRNO = 133 };

static const char *const public_folders[] = {
    LAYOUT_SYSTEM_PATHS, LAYOUT_CONFIG, LAYOUT_HELPER_LOG, LAYOUT_SOCKET, "/System", "/Library", "/dev",
};

char *safe_path(const char *path) {
    if (path_below(path, caller_home()) && caller_home()[1])
        return string_copy("~/" SAFE_TEXT_GAP);
    if (strcmp(path, LAYOUT_STATE) == 0)
        return string_copy(path);
    bool is_public = false;
    for (size_t i = 0; i < COUNT_OF(public_folders); i++)
        is_public |= path_below(path, public_folders[i]) != NULL;
    if (!is_public || strstr(path, "/.."))
        return string_copy("/" SAFE_TEXT_GAP);
    AUTO_FREE char *known = string_copy(path);
    while (access(known, F_OK) != 0 && path_go_up(known))
        continue;
    return strcmp(known, path) == 0 ? TAKE(known) : path_join(known, SAFE_TEXT_GAP);
}

// `text` may hold NULs, and one follows it.
static void learn_words(json_t *words, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        size_t length = strspn(text + at, WORD_CHARACTERS);
        size_t full_stop = length > 0 && text[at + length - 1] == '.';
        if (length > full_stop)
            json_object_setn_new(words, text + at, length - full_stop, json_true());
        at += length + 1;
    }
}

static void learn_words_of_program(json_t *words, const char *path) {
    AUTO_BUFFER Buffer program = {0};
    if (file_read(AT_FDCWD, path, MAX_PROGRAM_BYTES, &program, &(Error){0}))
        learn_words(words, program.data, program.length);
}

// A password can look like any word, so a word's form proves nothing. But our programs are public, and hold every word
// of their own messages. Any other word came from this host.
static bool is_our_word(const char *word) {
    static json_t *words;
    if (!words) {
        words = json_object();
        char self[PATH_MAX];
        if (platform_executable_path(self))
            learn_words_of_program(words, self);
        learn_words_of_program(words, LAYOUT_PROGRAMS "/sandvault-helper");
        for (int code = 1; code <= LAST_ERRNO; code++) {
            const char *message = strerror(code);
            learn_words(words, message, strlen(message));
        }
    }
    return json_object_get(words, word) != NULL;
}

static bool is_short_number(const char *word) {
    size_t length = strspn(word, "0123456789.-");
    return !word[length] && length <= MAX_NUMBER_LENGTH;
}

// The punctuation round a word stays.
static char *keep_or_drop(const char *word) {
    int start = (int)strspn(word, OPENING_MARKS);
    int end = (int)strlen(word);
    while (end > start && strchr(CLOSING_MARKS, word[end - 1]))
        end--;
    AUTO_FREE char *core = string_format("%.*s", end - start, word + start);
    // A line's number may follow a path.
    if (core[0] == '/')
        core[strcspn(core, ":")] = '\0';
    AUTO_FREE char *path = core[0] == '/' ? safe_path(core) : NULL;
    const char *kept = is_short_number(core) || is_our_word(core) ? core : SAFE_TEXT_GAP;
    return string_format("%.*s%s%s", start, word, path ? path : kept, word + end);
}

// What is quoted may hold quotes itself, so all from the first to the last goes, or to the end if there is only one.
static char *drop_quotation(const char *line) {
    const char *first = NULL;
    const char *last = NULL;
    for (const char *at = strpbrk(line, "'\""); at; at = strpbrk(at + 1, "'\"")) {
        bool is_apostrophe = at > line && at[-1] != ' ' && text_starts_with(at, "'s ");
        if (first)
            last = at;
        else if (!is_apostrophe)
            first = at;
    }
    if (!first)
        return string_copy(line);
    // No word with a question mark is kept.
    return string_format("%.*s?%s", (int)(first - line), line, last ? last + 1 : "");
}

char *safe_text(const char *text) {
    AUTO_FREE char *line = string_format("%.*s", MAX_TEXT_BYTES, text);
    AUTO_FREE char *unquoted = drop_quotation(line);
    AUTO_LIST StringList words = {0};
    list_split(&words, unquoted, ' ');
    AUTO_LIST StringList kept = {0};
    for (size_t i = 0; i < words.count; i++)
        list_adopt(&kept, keep_or_drop(words.items[i]));
    return list_join(&kept, " ");
}
