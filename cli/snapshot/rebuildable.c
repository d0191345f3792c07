#include "cli/snapshot/rebuildable.h"

#include <string.h>

#include "cli/fs/copy.h"
#include "cli/snapshot/risk.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/pattern.h"

enum { MAX_FILE_BYTES = 1 << 20 };

typedef enum { IGNORE_SILENT, IGNORE_YES, IGNORE_NO } Ignore;

// Leaves `contents` empty if the file is missing, large, or behind a link.
static void read_small(int folder, const char *path, Buffer *contents) {
    AUTO_CLOSE int fd = copy_open_below(folder, path);
    if (fd >= 0 && !file_read_descriptor(fd, MAX_FILE_BYTES, contents, &(Error){0}))
        buffer_free(contents);
}

static Ignore ask_ignore_file(const Ancestry *holder, const char *name, const char *path) {
    AUTO_BUFFER Buffer contents = {0};
    read_small(holder->fd, name, &contents);
    const char *text = buffer_text(&contents);
    AUTO_LIST StringList lines = {0};
    list_split(&lines, text + text_mark_length(text), '\n');
    for (size_t i = lines.count; i-- > 0;) {
        lines.items[i][strcspn(lines.items[i], "\r")] = '\0';
        AUTO(pattern_free) Pattern pattern = {0};
        if (lines.items[i][0] != '#' && pattern_parse(lines.items[i], &pattern, &(Error){0}) &&
            pattern_matches(&pattern, holder->parent ? path_below(path, holder->path) : path, true))
            return pattern.negated ? IGNORE_NO : IGNORE_YES;
    }
    return IGNORE_SILENT;
}

static bool is_ignored(const Ancestry *folder) {
    Ignore answer = IGNORE_SILENT;
    for (const Ancestry *holder = folder->parent; holder && !answer; holder = holder->parent) {
        answer = ask_ignore_file(holder, ".gitignore", folder->path);
        answer = answer ? answer : ask_ignore_file(holder, ".git/info/exclude", folder->path);
    }
    return answer == IGNORE_YES;
}

static bool is_tagged(const Ancestry *folder) {
    AUTO_BUFFER Buffer contents = {0};
    read_small(folder->fd, "CACHEDIR.TAG", &contents);
    return text_starts_with(buffer_text(&contents), "Signature: 8a477f597d28d172789f06886806bc55");
}

bool rebuildable_check(const Ancestry *folder, bool has_tag) {
    bool has_modules = strcmp(path_name(folder->path), "node_modules") == 0;
    if (!folder->parent || (!has_tag && !has_modules))
        return false;
    return !risk_inside_git(folder->path) && !risk_classify(folder->path, false) &&
           ((has_tag && is_tagged(folder)) || (has_modules && is_ignored(folder)));
}
