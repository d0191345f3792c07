#include "helper/supervisor/darwin/denials.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/seatbelt_denial.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

enum { MAX_LINE_BYTES = 1 << 16, MAX_NOTICES = 10 };

static int stream = -1;
static Buffer unread;

static void take_line(const char *line) {
    static StringList told;
    AUTO_DENIAL Denial denial = {0};
    if (!denial_parse(line, &denial))
        return;
    audit_record(AUDIT_SANDBOX_DENIED,
                 json_pack("{so so so}", "program", json_from_text(denial.program), "operation",
                           json_from_text(denial.operation), "target", json_from_text(denial.target)));
    if (supervisor.setup.notes_missing_paths && text_starts_with(denial.operation, "file-read"))
        session_tell_missing(denial.target);
    AUTO_FREE char *notice = denial_explain(&denial, &supervisor.plan);
    if (!notice || told.count == MAX_NOTICES || list_contains(&told, notice))
        return;
    list_add(&told, notice);
    supervisor_notice("%s", notice);
}

static void take_whole_lines(void) {
    size_t taken = 0;
    for (;;) {
        char *end = memchr(unread.data + taken, '\n', unread.length - taken);
        if (!end)
            break;
        *end = '\0';
        take_line(unread.data + taken);
        taken = (size_t)(end + 1 - unread.data);
    }
    // An unfinished line waits for its rest, unless it is too long already.
    bool is_too_long = unread.length - taken > MAX_LINE_BYTES;
    buffer_consume(&unread, is_too_long ? unread.length : taken);
}

static void read_stream(void *context) {
    ssize_t count = read(stream, buffer_reserve(&unread, MAX_LINE_BYTES), MAX_LINE_BYTES);
    if (count < 0 && errno == EINTR)
        return;
    if (count <= 0) {
        loop_unwatch(stream, POLLIN);
        descriptor_close(&stream);
        return;
    }
    buffer_commit(&unread, (size_t)count);
    take_whole_lines();
}

bool denials_watch(Error *error) {
    AUTO_MESSAGE Message first = {0};
    if (!wire_await(supervisor.guest, &first, NO_DEADLINE, error))
        return false;
    stream = wire_take_descriptor(&first);
    loop_watch(stream, POLLIN, read_stream, NULL);
    return wire_finish(&first, error);
}
