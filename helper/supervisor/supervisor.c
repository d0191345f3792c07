#include "helper/supervisor/supervisor.h"

#include <stdarg.h>
#include <stdio.h>

Supervisor supervisor = {.caller = -1, .setup.channel = -1, .guest = -1, .watch = -1};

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
