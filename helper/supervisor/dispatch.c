#include "helper/supervisor/dispatch.h"

#include "helper/supervisor/audit.h"
#include "lib/base/clock.h"

// Returns the entry for the message that it has received, or NULL.
static const HandlerEntry *receive(int socket, const HandlerEntry *table, Message *message, Error *error) {
    if (!wire_receive(socket, message, NO_DEADLINE, error))
        return NULL;
    for (const HandlerEntry *entry = table; entry->handle; entry++)
        if (entry->type == message->type)
            return entry;
    error_set(error, "the service does not know this request; run: sudo sandvault setup");
    return NULL;
}

bool dispatch_request(int socket, const HandlerEntry *table) {
    AUTO_MESSAGE Message request = {0};
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    const HandlerEntry *entry = receive(socket, table, &request, &error);
    if (!entry) {
        wire_reply(socket, &reply, &error);
        return false;
    }
    bool granted = entry->handle(&request, &reply, &error);
    if (!granted)
        audit_refusal(entry->type, &error);
    if (!wire_reply(socket, &reply, granted ? NULL : &error))
        return false;
    return !request.malformed;
}

bool dispatch_message(int socket, const HandlerEntry *table, Error *error) {
    AUTO_MESSAGE Message message = {0};
    AUTO_MESSAGE Message unsent_reply = {0};
    const HandlerEntry *entry = receive(socket, table, &message, error);
    if (!entry)
        return false;
    return entry->handle(&message, &unsent_reply, error);
}
