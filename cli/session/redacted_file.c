#include "cli/session/redacted_file.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/fs/copy.h"
#include "cli/git/tracked.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/dotenv/dotenv.h"

// Beside a file, with %s for its name.
static const char *const example_names[] = {"%s.example",    ".env.example", ".env.sample",
                                            ".env.template", ".env.dist",    ".env.defaults"};

// No link is followed, since it could lead to any other file of the caller's.
bool redacted_file_read(const Plan *plan, const char *path, struct stat *status, Buffer *text, Error *error) {
    const Share *share = plan_find_share(plan, path);
    AUTO_CLOSE int fd = share ? copy_open_below(share->fd, path_below(path, share->path)) : -1;
    if (fd < 0 || fstat(fd, status) != 0)
        return error_errno(error, "cannot open it");
    if (!S_ISREG(status->st_mode))
        return error_set(error, "it is not a regular file");
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(fd, DOTENV_MAX_BYTES, &bytes, error))
        return false;
    return encoding_decode_lines(buffer_text(&bytes), bytes.length, text, error);
}

bool redacted_file_is_in_git(const Plan *plan, const char *path, const Buffer *text, StringList *known) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!git_read_tracked(plan_find_share(plan, path)->path, path, DOTENV_MAX_BYTES, &bytes))
        return false;
    AUTO_BUFFER Buffer tracked = {0};
    if (!encoding_decode_lines(buffer_text(&bytes), bytes.length, &tracked, &(Error){0}))
        return false;
    list_add(known, buffer_text(&tracked));
    return text_buffers_equal(&tracked, text);
}

static bool names_filter_for(const char *attributes, const char *name) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, attributes, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *rest = lines.items[i];
        const char *pattern = strsep(&rest, " \t");
        if (rest && strstr(rest, "filter") && pattern[0] != '#' && fnmatch(path_name(pattern), name, 0) == 0)
            return true;
    }
    return false;
}

bool redacted_file_has_filter(const Plan *plan, const char *path) {
    AUTO_FREE char *folder = string_copy(path);
    while (path_go_up(folder) && plan_find_share(plan, folder)) {
        AUTO_FREE char *file = path_join(folder, ".gitattributes");
        AUTO_BUFFER Buffer text = {0};
        redacted_file_read(plan, file, &(struct stat){0}, &text, &(Error){0});
        if (names_filter_for(buffer_text(&text), path_name(path)))
            return true;
    }
    return false;
}

void redacted_file_list_examples(const char *path, StringList *examples) {
    for (size_t i = 0; i < COUNT_OF(example_names); i++) {
        const char *name = example_names[i];
        if (name[0] == '%')
            list_adopt(examples, string_format("%s%s", path, name + strlen("%s")));
        else
            list_adopt(examples, string_format("%.*s%s", (int)(path_name(path) - path), path, name));
    }
}

// Only one that the agent can read itself counts. It may have written it too, which lets it test one guess of a value.
static void add_examples(const MaskSearch *search, const char *path, StringList *known) {
    AUTO_LIST StringList examples = {0};
    redacted_file_list_examples(path, &examples);
    for (size_t i = 0; i < examples.count; i++) {
        const char *example = examples.items[i];
        struct stat status = {0};
        AUTO_BUFFER Buffer text = {0};
        if (!redacted_file_read(search->plan, example, &status, &text, &(Error){0}) || status.st_nlink != 1)
            continue;
        bool is_masked = files_judge(&search->rules, example, false).hidden ||
                         mask_search_alias(search, MASK_HIDE, example) || strcmp(example, path) == 0;
        if (!is_masked)
            list_add(known, buffer_text(&text));
    }
}

StandInKind redacted_file_redact(const MaskSearch *search, const char *path, const Buffer *text, Redaction *redaction) {
    add_examples(search, path, &redaction->known);
    if (text_ends_with(path, ".json") && redact_json_text(buffer_text(text), redaction))
        return STAND_IN_FILE;
    redact_dotenv(buffer_text(text), redaction);
    return STAND_IN_DOTENV;
}
