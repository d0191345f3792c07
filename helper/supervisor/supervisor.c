#include "helper/supervisor/supervisor.h"

#include <stdarg.h>
#include <stdio.h>

#include "helper/supervisor/audit.h"
#include "lib/base/clock.h"

Supervisor supervisor = {.caller = -1, .guest = -1};

bool supervisor_dispatch(int socket, const Dispatch *table, bool replies, Error *error) {
    AUTO_MESSAGE Message request = {0};
    AUTO_MESSAGE Message reply = {0};
    bool understood = wire_receive(socket, &request, NO_DEADLINE, error);
    while (table->handle && table->type != request.type)
        table++;
    if (understood && !table->handle)
        error_set(error, "the service does not know this request; run: sudo sandvault setup");
    understood = understood && table->handle;
    bool done = understood && table->handle(&request, &reply, error);
    if (understood && !done)
        audit_refusal(table->type, error);
    if (!replies)
        return done;
    return wire_reply(socket, &reply, done ? NULL : error) && understood && !request.malformed;
}

bool supervisor_ask_root(const Message *request, Message *reply, Error *error) {
    return wire_call(SERVICE_CHANNEL, request, reply, error);
}

void supervisor_tell(const Message *event) {
    if (supervisor.caller >= 0)
        wire_send(supervisor.caller, event, &(Error){0});
}

void supervisor_notice(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!supervisor.running) {
        list_add_unique(&supervisor.early_notices, text);
        return;
    }
    AUTO_MESSAGE Message event = {.type = EVENT_NOTICE};
    wire_put_text(&event, text);
    supervisor_tell(&event);
}
