// The bodies that root, the supervisor and the guest decode. The first byte says which. What is accepted must encode
// to the same bytes, so that no two programs can read one message differently.
#include <fcntl.h>

#include "lib/confine/confine.h"
#include "lib/proto/guest_setup.h"
#include "lib/proto/launch.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"
#include "lib/proto/session_info.h"
#include "tests/fuzz/fuzz.h"

static void plan(Message *in, Message *out) {
    AUTO_PLAN Plan decoded = {0};
    plan_get(in, &decoded);
    if (decoded.share_count)
        plan_find_share(&decoded, decoded.project);
    plan_put(out, &decoded);
}

static void launch(Message *in, Message *out) {
    AUTO_LAUNCH Launch decoded = {0};
    launch_get(in, &decoded);
    launch_put(out, &decoded);
}

static void confinement(Message *in, Message *out) {
    AUTO_CONFINEMENT Confinement decoded = {0};
    confinement_get(in, &decoded);
    confinement_put(out, &decoded);
}

static void projects(Message *in, Message *out) {
    AUTO_PROJECTS ProjectList decoded = {0};
    projects_get(in, &decoded);
    projects_put(out, &decoded);
}

static void session(Message *in, Message *out) {
    SessionInfo decoded;
    session_info_get(in, &decoded);
    session_info_put(out, &decoded);
}

static void stand_in(Message *in, Message *out) {
    AUTO(stand_in_free) StandIn decoded = {0};
    stand_in_get(in, &decoded);
    stand_in_put(out, &decoded);
}

static void guest_setup(Message *in, Message *out) {
    AUTO(guest_setup_free) GuestSetup decoded = NO_GUEST_SETUP;
    guest_setup_get(in, &decoded);
    guest_setup_put(out, &decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const codecs[])(Message *, Message *) = {plan,    launch,   confinement, projects,
                                                           session, stand_in, guest_setup};
    if (size == 0)
        return 0;
    AUTO_MESSAGE Message in = {0};
    AUTO_MESSAGE Message out = {0};
    buffer_append(&in.body, data + 1, size - 1);
    while (in.fd_count < 3)
        in.fds[in.fd_count++] = open("/dev/null", O_RDONLY);
    codecs[data[0] % COUNT_OF(codecs)](&in, &out);
    fuzz_require(in.malformed ||
                 (out.body.length == in.position && memcmp(buffer_text(&out.body), data + 1, in.position) == 0));
    return 0;
}
