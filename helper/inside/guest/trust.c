#include "helper/inside/guest/trust.h"

#include <fcntl.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/proto/upstream.h"

// The kernel breaks a lease by force after 45 seconds.
enum { AUTHORITY_TIMEOUT_MS = 40000 };
enum { FILE_BUNDLE, FILE_AUTHORITY, FILE_JAVA_STORE, FILE_COUNT };

static const char *const file_names[FILE_COUNT] = {UPSTREAM_BUNDLE, SESSION_AUTHORITY, SESSION_JAVA_STORE};
static int files[FILE_COUNT] = {-1, -1, -1}; // open until they have been filled
static Buffer callers_certificates;
static int system_roots = -1; // opened before the bundle covers them
static bool is_leased, awaits_mount;

static char *path_of(const char *name) {
    return string_format("%s/%s", guest_variable("AGENT_ROOT"), name);
}

static bool ask_for_authority(Message *reply, Error *error) {
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    Message request = {.type = GUEST_AUTHORITY};
    wire_put_descriptor(&request, ends[1]);
    descriptor_close(&ends[1]);
    bool is_sent = wire_send(SERVICE_CHANNEL, &request, error);
    // With no copy of the other end left here, a gateway that fails is noticed at once.
    wire_free(&request);
    if (!is_sent)
        return false;
    return wire_await(ours, reply, clock_now_ms() + AUTHORITY_TIMEOUT_MS, error);
}

static void write_files(const Buffer contents[FILE_COUNT]) {
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (!descriptor_write_all(files[i], contents[i].data, contents[i].length))
            guest_notice("cannot write $AGENT_ROOT/%s, so programs may trust no server", file_names[i]);
    for (size_t i = 0; i < FILE_COUNT; i++) {
        trust_release_lease(files[i]);
        descriptor_close(&files[i]);
    }
}

bool trust_fill(void) {
    if (files[FILE_BUNDLE] < 0)
        return false;
    Buffer contents[FILE_COUNT] = {{0}};
    AUTO_MESSAGE Message reply = {0};
    // If this fails the session has no network, and the supervisor has said why.
    if (ask_for_authority(&reply, &(Error){0})) {
        buffer_append_text(&contents[FILE_AUTHORITY], wire_get_text(&reply));
        size_t size = 0;
        const void *store = wire_get_bytes(&reply, &size);
        buffer_append(&contents[FILE_JAVA_STORE], store, size);
    }
    buffer_append_text(&contents[FILE_BUNDLE], buffer_text(&contents[FILE_AUTHORITY]));
    if (callers_certificates.length == 0 && system_roots >= 0)
        file_read_descriptor(system_roots, UPSTREAM_MAX_BUNDLE_BYTES, &callers_certificates, &(Error){0});
    buffer_append_text(&contents[FILE_BUNDLE], buffer_text(&callers_certificates));
    write_files(contents);
    for (size_t i = 0; i < FILE_COUNT; i++)
        buffer_free(&contents[i]);
    buffer_free(&callers_certificates);
    descriptor_close(&system_roots);
    return true;
}

static void fill_for_reader(int signal, void *context) {
    trust_fill();
}

// For programs that read no variable, such as wget, or that run with none. Root mounts it while the guest goes on.
static void ask_to_cover_system_roots(void) {
    AUTO_FREE char *path = system_roots < 0 ? NULL : trust_find_mount_point(system_roots);
    if (!path)
        return;
    AUTO_MESSAGE Message request = {.type = GUEST_MOUNT};
    wire_put_descriptor(&request, files[FILE_BUNDLE]);
    wire_put_text(&request, path);
    wire_put_number(&request, false);
    awaits_mount = wire_send(SERVICE_CHANNEL, &request, &(Error){0});
}

static bool create_files(Error *error) {
    is_leased = true;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        AUTO_FREE char *path = path_of(file_names[i]);
        files[i] = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
        if (files[i] < 0)
            return error_errno(error, "cannot make %s", path);
        if (is_leased)
            is_leased = trust_take_lease(files[i], fill_for_reader);
    }
    return true;
}

bool trust_prepare(const char *certificates, bool has_authority, Error *error) {
    if (!has_authority && !certificates[0])
        return true;
    if (!has_authority) {
        AUTO_FREE char *path = path_of(UPSTREAM_BUNDLE);
        return file_write_text(AT_FDCWD, path, certificates, 0444, error);
    }
    buffer_append_text(&callers_certificates, certificates);
    if (!create_files(error))
        return false;
    system_roots = trust_open_system_roots();
    ask_to_cover_system_roots();
    return true;
}

void trust_finish_preparing(void) {
    // Without the mount, the variables still serve most programs.
    AUTO_MESSAGE Message reply = {0};
    if (awaits_mount)
        wire_await(SERVICE_CHANNEL, &reply, NO_DEADLINE, &(Error){0});
    if (!is_leased)
        trust_fill();
}
