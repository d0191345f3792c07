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

enum { LONGEST_LINE = 1 << 16, MOST_NOTICES = 10 };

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
    AUTO_FREE char *notice = denial_explain(&denial, &supervisor.plan);
    if (!notice || told.count == MOST_NOTICES || list_contains(&told, notice))
        return;
    list_add(&told, notice);
    supervisor_notice("%s", notice);
}

static void read_stream(void *context) {
    ssize_t count = read(stream, buffer_reserve(&unread, LONGEST_LINE), LONGEST_LINE);
    if (count == 0 || (count < 0 && errno != EINTR)) {
        loop_unwatch(stream, POLLIN);
        descriptor_close(&stream);
    }
    buffer_commit(&unread, count > 0 ? (size_t)count : 0);
    size_t taken = 0;
    for (char *end = NULL; (end = memchr(unread.data + taken, '\n', unread.length - taken));) {
        *end = '\0';
        take_line(unread.data + taken);
        taken = (size_t)(end + 1 - unread.data);
    }
    buffer_consume(&unread, unread.length - taken > LONGEST_LINE ? unread.length : taken);
}

bool denials_watch(Error *error) {
    AUTO_MESSAGE Message first = {0};
    if (!wire_await(supervisor.guest, &first, NO_DEADLINE, error))
        return false;
    stream = wire_take_descriptor(&first);
    loop_watch(stream, POLLIN, read_stream, NULL);
    return wire_finish(&first, error);
}
