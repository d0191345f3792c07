// Opening a page that the person has approved.
#include <errno.h>
#include <stdlib.h>

#include "cli/fs/programs.h"
#include "cli/session/steps.h"
#include "lib/base/layout.h"

// The browser outlives the session, so it is nobody's child, and has none of our streams.
static bool start_browser(const char *program, const char *url, Error *error) {
    const char *const words[] = {program, url, NULL};
    Spawn spawn = spawn_new(words);
    for (int fd = 0; fd < SPAWN_CHANNEL; fd++)
        spawn.fds[fd] = SPAWN_NULL;
    spawn.new_session = true;
    spawn.is_orphan = true;
    spawn.confirms_start = true;
    return program_start(&spawn, error) >= 0;
}

void session_open_page(Session *session, Message *event) {
    const char *url = wire_get_text(event);
    AUTO_LIST StringList candidates = {0};
    const char *named = getenv("BROWSER");
    if (named)
        list_split(&candidates, named, ':');
    list_add(&candidates, LAYOUT_OPENER);
    for (size_t i = 0; i < candidates.count; i++) {
        Error error;
        if (start_browser(candidates.items[i], url, &error))
            return;
        if (error.code == EPERM)
            relay_notice(&session->relay, error.message);
    }
    AUTO_FREE char *notice = string_format("no browser was found (set BROWSER), so open this yourself: %s", url);
    relay_notice(&session->relay, notice);
}
