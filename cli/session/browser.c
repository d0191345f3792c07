// Opening a page that the person has approved.
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"

// The browser outlives the session, so it is nobody's child, and has none of our streams or the agent's folder.
static _Noreturn void become_browser(const char *url, int failed) {
    AUTO_LIST StringList candidates = {0};
    const char *named = getenv("BROWSER");
    list_split(&candidates, named ? named : "", ':');
    list_add(&candidates, LAYOUT_OPENER);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(nothing, stream);
    process_reset_signals();
    pid_t pid = setsid() < 0 || chdir("/") != 0 ? -1 : fork();
    for (size_t i = 0; pid == 0 && i < candidates.count; i++)
        execlp(candidates.items[i], candidates.items[i], url, (char *)NULL);
    if (pid <= 0)
        descriptor_write_all(failed, "", 1);
    _exit(0);
}

void session_take_page(Session *session, Message *event) {
    const char *url = wire_get_text(event);
    int ends[2] = {-1, -1};
    pid_t pid = descriptor_pipe(ends) ? fork() : -1;
    if (pid == 0)
        become_browser(url, ends[1]);
    AUTO_CLOSE int failed = ends[0];
    descriptor_close(&ends[1]);
    if (pid > 0 && process_wait(pid) == 0 && descriptor_wait(failed, POLLIN, NO_DEADLINE) &&
        read(failed, &(char){0}, 1) == 0)
        return;
    AUTO_FREE char *notice = string_format("no browser was found (set BROWSER), so open this yourself: %s", url);
    relay_notice(&session->relay, notice);
}
