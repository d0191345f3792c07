#include "cli/client/recorder.h"

#include "cli/client/service.h"
#include "lib/base/descriptor.h"
#include "lib/proto/recorder_protocol.h"

int recorder_client_open(Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_MESSAGE Message reply = {0};
    bool opened = service_connect(&service, error) &&
                  service_call(&service, &(Message){.type = REQUEST_RECORDER_CONNECT}, &reply, error);
    return opened ? wire_take_descriptor(&reply) : -1;
}

bool recorder_client_check(Error *error) {
    AUTO_CLOSE int link = recorder_client_open(error);
    AUTO_MESSAGE Message reply = {0};
    return link >= 0 && wire_call(link, &(Message){.type = RECORDER_CHECK}, &reply, error);
}
