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
    if (fd < 0)
        return;
    if (!file_read_descriptor(fd, MAX_FILE_BYTES, contents, &(Error){0}))
        buffer_free(contents);
}

static Ignore ask_ignore_file(const Ancestry *holder, const char *name, const char *path) {
    AUTO_BUFFER Buffer contents = {0};
    read_small(holder->fd, name, &contents);
    const char *text = buffer_text(&contents);
    // Git skips a byte-order mark here too, and knows no other encoding.
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    AUTO_LIST StringList lines = {0};
    list_split(&lines, text, '\n');
    const char *relative = holder->parent ? path_below(path, holder->path) : path;
    // The last line that matches decides.
    for (size_t i = lines.count; i-- > 0;) {
        char *line = lines.items[i];
        line[strcspn(line, "\r")] = '\0';
        if (line[0] == '#')
            continue;
        AUTO(pattern_free) Pattern pattern = {0};
        if (!pattern_parse(line, &pattern, &(Error){0}))
            continue;
        if (pattern_matches(&pattern, relative, true))
            return pattern.negated ? IGNORE_NO : IGNORE_YES;
    }
    return IGNORE_SILENT;
}

static bool is_ignored(const Ancestry *folder) {
    Ignore answer = IGNORE_SILENT;
    for (const Ancestry *holder = folder->parent; holder && !answer; holder = holder->parent) {
        answer = ask_ignore_file(holder, ".gitignore", folder->path);
        if (answer == IGNORE_SILENT)
            answer = ask_ignore_file(holder, ".git/info/exclude", folder->path);
    }
    return answer == IGNORE_YES;
}

static bool is_tagged(const Ancestry *folder) {
    AUTO_BUFFER Buffer contents = {0};
    read_small(folder->fd, "CACHEDIR.TAG", &contents);
    return text_starts_with(buffer_text(&contents), "Signature: 8a477f597d28d172789f06886806bc55");
}

bool rebuildable_check(const Ancestry *folder, bool has_tag) {
    bool is_node_modules = strcmp(path_name(folder->path), "node_modules") == 0;
    if (!folder->parent || (!has_tag && !is_node_modules))
        return false;
    if (risk_inside_git(folder->path) || risk_classify_below(folder->path))
        return false;
    if (has_tag && is_tagged(folder))
        return true;
    return is_node_modules && is_ignored(folder);
}
