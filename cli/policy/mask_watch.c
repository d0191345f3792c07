#include "cli/policy/mask_watch.h"

#include <errno.h>

#include "cli/fs/watch.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"

enum {
    // Closing a watch takes longer than a whole short session, so it is opened late, and later still if no rule has
    // matched yet.
    WATCH_DELAY_MS = 25,
    IDLE_WATCH_DELAY_MS = 1000,
    POLL_MS = 50,   // without a watch
    SETTLE_MS = 20, // so that a run of moves costs one walk
};

static struct {
    MaskSearch *search;
    MaskHandler *handler;
    void *context;
    Watch *watch;
    size_t watched; // how many of the search's folders have been watched and searched
    bool walk_due, polling;
} watcher;

static void forget_found(void) {
    masks_free(&watcher.search->found);
    list_free(&watcher.search->fresh);
}

static void poll_folders(void *context);

// False if the folder has to be polled. One that has gone needs no watch.
static bool watch_folder(const char *folder) {
    if (!watcher.watch)
        return false;
    Error error = {0};
    if (watch_add(watcher.watch, folder, &error))
        return true;
    return error.code == ENOENT;
}

// A folder is searched after its watch is in place, so that nothing which appears in between is missed.
static bool watch_new_folders(Error *error) {
    const StringList *files = &watcher.search->redacted;
    for (size_t i = 0; i < files->count && watcher.watched == 0 && watcher.watch; i++)
        watch_add_file(watcher.watch, files->items[i], &(Error){0});
    const StringList *folders = &watcher.search->folders;
    for (; watcher.watched < folders->count; watcher.watched++) {
        const char *folder = folders->items[watcher.watched];
        bool is_watched = watch_folder(folder);
        if (!is_watched && !watcher.polling) {
            watcher.polling = true;
            loop_after(POLL_MS, poll_folders, NULL);
        }
        if (!mask_search_folder(watcher.search, folder, error))
            return false;
    }
    return true;
}

// Follows each search: hands what it found to the handler, or `error` if it failed.
static void report(bool succeeded, Error *error) {
    if (succeeded)
        succeeded = watch_new_folders(error);
    watcher.handler(watcher.search, succeeded ? NULL : error, watcher.context);
    forget_found();
}

static void poll_folders(void *context) {
    watcher.watched = 0;
    watcher.polling = false;
    report(true, &(Error){0});
}

static void walk_again(void *context) {
    watcher.watched = 0;
    watcher.walk_due = false;
    Error error = {0};
    report(mask_search_all(watcher.search, &error), &error);
}

// A redacted file is searched again once its watch is in place, so that no write in between is missed.
static void look_at_new(const char *folder, const char *name) {
    Error error = {0};
    report(mask_search_new(watcher.search, folder, name, &error), &error);
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    if (!list_contains(&watcher.search->redacted, path))
        return;
    watch_add_file(watcher.watch, path, &(Error){0});
    report(mask_search_folder(watcher.search, folder, &error), &error);
}

// With no `name`, anything in the folder may have changed. With no `folder` either, anything at all may have.
static void on_change(const char *folder, const char *name, void *context) {
    Error error = {0};
    if (name) {
        // A new folder in the place of a watched one needs a watch of its own.
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        if (list_contains(&watcher.search->folders, path))
            watcher.watched = 0;
        look_at_new(folder, name);
    } else if (folder && list_contains(&watcher.search->redacted, folder)) {
        AUTO_FREE char *above = string_copy(folder);
        path_go_up(above);
        look_at_new(above, path_name(folder));
    } else if (folder) {
        report(mask_search_folder(watcher.search, folder, &error), &error);
    } else if (!watcher.walk_due) {
        watcher.walk_due = true;
        loop_after(SETTLE_MS, walk_again, NULL);
    }
}

static void begin(void *context) {
    watcher.watch = watch_open(on_change, NULL, &(Error){0});
    loop_cancel(poll_folders, NULL);
    // No watch has seen where it went.
    if (mask_search_forget_moved(watcher.search))
        walk_again(NULL);
    else
        poll_folders(NULL);
}

void mask_watch_start(MaskSearch *search, MaskHandler *handler, void *context) {
    watcher.search = search;
    watcher.handler = handler;
    watcher.context = context;
    search->started = true;
    forget_found();
    if (search->folders.count == 0)
        return;
    loop_after(POLL_MS, poll_folders, NULL);
    bool has_masks_by_rule =
        json_object_size(search->masked) > json_object_size(search->planned) || search->redacted.count > 0;
    loop_after(has_masks_by_rule ? WATCH_DELAY_MS : IDLE_WATCH_DELAY_MS, begin, NULL);
}

void mask_watch_catch_up(void) {
    if (watcher.search)
        walk_again(NULL);
}

void mask_watch_stop(void) {
    loop_cancel(begin, NULL);
    loop_cancel(walk_again, NULL);
    loop_cancel(poll_folders, NULL);
    watch_close(watcher.watch);
    watcher = (__typeof__(watcher)){0};
}
