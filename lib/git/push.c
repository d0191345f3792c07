#include "lib/git/push.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/git/object.h"
#include "lib/git/pkt_line.h"
#include "lib/proto/protocol.h"

// A command is "OLD NEW NAME", where an ID of zeros stands for no commit. NULL for any other line.
static char *describe_command(const char *line) {
    const char *old_id = line;
    size_t width = git_object_id_width(old_id);
    if (width == 0 || old_id[width] != ' ')
        return NULL;
    const char *new_id = old_id + width + 1;
    if (git_object_id_width(new_id) != width || new_id[width] != ' ')
        return NULL;
    const char *name = new_id + width + 1;
    if (strspn(new_id, "0") == width)
        return string_format("delete %s", name);
    if (strspn(old_id, "0") == width)
        return string_format("create %s at %.12s", name, new_id);
    return string_format("update %s from %.12s to %.12s", name, old_id, new_id);
}

PushListState push_read_list(const char *bytes, size_t size, StringList *changes, size_t *used) {
    for (*used = 0;;) {
        PktLine packet = pkt_line_read(bytes + *used, size - *used);
        if (packet.kind == PKT_INCOMPLETE)
            return PUSH_LIST_INCOMPLETE;
        *used += packet.size;
        if (packet.kind == PKT_FLUSH)
            return PUSH_LIST_WHOLE;
        if (packet.kind != PKT_DATA)
            return PUSH_LIST_MALFORMED;
        // The capabilities come after a NUL, and so fall away.
        AUTO_FREE char *line = pkt_line_text(&packet);
        if (text_starts_with(line, "shallow "))
            continue;
        char *change = describe_command(line);
        if (!change)
            return PUSH_LIST_MALFORMED;
        list_adopt(changes, change);
    }
}

char *push_question(const char *repository, const StringList *changes, Error *error) {
    AUTO_FREE char *list = list_join(changes, ", ");
    AUTO_FREE char *question = string_format("push to %s: %s", repository, list);
    // The person sees every change that they approve.
    if (strlen(question) <= APPROVAL_MAX_BYTES)
        return TAKE(question);
    error_set(error, "a push of %zu refs is too long to show for approval; push fewer at a time", changes->count);
    return NULL;
}
