#include "cli/client/recorder.h"

#include "cli/client/service.h"
#include "lib/base/descriptor.h"
#include "lib/proto/recorder_protocol.h"

int recorder_client_open(Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_MESSAGE Message reply = {0};
    if (!service_connect(&service, error))
        return -1;
    if (!service_call(&service, &(Message){.type = REQUEST_RECORDER_CONNECT}, &reply, error))
        return -1;
    return wire_take_descriptor(&reply);
}

bool recorder_client_check(Error *error) {
    AUTO_CLOSE int connection = recorder_client_open(error);
    if (connection < 0)
        return false;
    AUTO_MESSAGE Message reply = {0};
    return wire_call(connection, &(Message){.type = RECORDER_CHECK}, &reply, error);
}
