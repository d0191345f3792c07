#include "helper/root/recorder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "helper/root/service.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"

int recorder_reach(Error *error) {
    int link = socket_connect(LAYOUT_RECORDER_SOCKET);
    AUTO_CLOSE int lock = link < 0 ? open(LAYOUT_SESSIONS, O_RDONLY | O_CLOEXEC) : -1;
    if (link >= 0 || (flock(lock, LOCK_EX) == 0 && (link = socket_connect(LAYOUT_RECORDER_SOCKET)) >= 0))
        return link;
    unlink(LAYOUT_RECORDER_SOCKET);
    AUTO_CLOSE int channel = service_spawn("sandvault-recorder", RECORDER_ACCOUNT, error);
    AUTO_CLOSE int listener = socket_listen(LAYOUT_RECORDER_SOCKET);
    AUTO_MESSAGE Message handover = {.type = WIRE_OK};
    AUTO_MESSAGE Message reply = {0};
    wire_put_descriptor(&handover, listener);
    return channel >= 0 && wire_call(channel, &handover, &reply, error) ? socket_connect(LAYOUT_RECORDER_SOCKET) : -1;
}

int recorder_connect(const Monitor *monitor, bool for_supervisor, const char *refusal, Error *error) {
    const struct passwd *user = for_supervisor ? NULL : getpwuid(monitor->caller);
    AUTO_MESSAGE Message hello = {.type = RECORDER_HELLO};
    wire_put_number(&hello, for_supervisor);
    wire_put_number(&hello, user && (user->pw_uid == 0 || account_in_group(user, AUDITORS_GROUP)));
    wire_put_number(&hello, monitor->caller);
    wire_put_text(&hello, monitor->caller_name);
    wire_put_text(&hello, monitor->id);
    wire_put_text(&hello, refusal);
    AUTO_CLOSE int link = recorder_reach(error);
    return link >= 0 && wire_send(link, &hello, error) ? descriptor_take(&link) : -1;
}

bool recorder_open(Monitor *monitor, Message *request, Message *reply, Error *error) {
    bool for_supervisor = wire_get_number(request, 1);
    AUTO_CLOSE int link = wire_finish(request, error) ? recorder_connect(monitor, for_supervisor, "", error) : -1;
    wire_put_descriptor(reply, link);
    return link >= 0;
}
