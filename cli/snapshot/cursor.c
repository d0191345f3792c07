#include "cli/snapshot/cursor.h"

#include "lib/base/path.h"

static void leave_innermost(Cursor *cursor) {
    cursor->depth--;
    opened_close(&cursor->folders[cursor->depth]);
}

static bool innermost_holds(const Cursor *cursor, size_t step) {
    size_t innermost = cursor->steps[cursor->depth - 1];
    return innermost <= step && step < cursor->merge->steps[innermost].end;
}

Opened *cursor_enter(Cursor *cursor, size_t step) {
    while (cursor->depth && !innermost_holds(cursor, step))
        leave_innermost(cursor);
    if (cursor->depth && cursor->steps[cursor->depth - 1] == step)
        return &cursor->folders[cursor->depth - 1];
    int parent = cursor->project;
    if (step > 0) {
        const Opened *above = cursor_enter(cursor, cursor->merge->steps[step].parent);
        if (!above)
            return NULL;
        parent = above->fd;
    }
    if (cursor->depth == COUNT_OF(cursor->steps)) {
        errno = ELOOP;
        return NULL;
    }
    AUTO_OPENED Opened folder = {.fd = -1};
    if (!opened_open(parent, path_name(cursor->merge->steps[step].path), S_IRWXU, &folder))
        return NULL;
    if (!S_ISDIR(folder.status.st_mode)) {
        errno = ENOTDIR;
        return NULL;
    }
    cursor->steps[cursor->depth] = step;
    cursor->folders[cursor->depth] = folder;
    folder = (Opened){.fd = -1};
    return &cursor->folders[cursor->depth++];
}

int cursor_folder(const Cursor *cursor, size_t step) {
    for (size_t depth = cursor->depth; depth-- > 0;)
        if (cursor->steps[depth] == step)
            return cursor->folders[depth].fd;
    return -1;
}

void cursor_close(Cursor *cursor) {
    while (cursor->depth)
        leave_innermost(cursor);
}
