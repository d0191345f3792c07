// sandvault-recorder: the one process that writes the audit log and holds its signing key.
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/recorder/connections.h"
#include "helper/recorder/reader.h"
#include "helper/recorder/signing.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/confine/confine.h"
#include "lib/proto/recorder_protocol.h"

static void reap(int signal, void *context) {
    for (;;) {
        pid_t child = waitpid(-1, NULL, WNOHANG);
        if (child <= 0)
            return;
        signing_reaped(child);
        reader_reaped(child);
    }
}

static void stop(int signal, void *context) {
    loop_stop();
}

static bool confine(Error *error) {
    AUTO_CONFINEMENT Confinement confinement = {0};
    list_add(&confinement.read, LAYOUT_CONFIG);
    encoding_list_converter_folders(&confinement.read); // for settings in UTF-16
    // The parent of the log's folder, so that the folder may be made or mounted later. The other files there belong to
    // root, so their modes still keep the recorder out.
    list_add(&confinement.write, LAYOUT_LOG);
    list_add(&confinement.write, AUDIT_STATE);
    // Where a syslog daemon's socket is, or where the symbolic link to it leads.
    list_add(&confinement.sockets, "/dev");
    list_add(&confinement.sockets, LAYOUT_ROOT "/var/run");
    return confine_self(&confinement, error);
}

// The recorder outlives the monitor that starts it, and that monitor waits for its children.
static bool leave_parent(Error *error) {
    pid_t child = fork();
    if (child < 0)
        return error_errno(error, "the recorder cannot fork");
    if (child > 0)
        _exit(0);
    if (setsid() < 0)
        return error_errno(error, "the recorder cannot leave its parent's session");
    return true;
}

static bool set_up(const Message *request, Error *error) {
    if (!wire_finish(request, error))
        return false;
    if (sodium_init() < 0)
        return error_set(error, "cannot start libsodium");
    if (!leave_parent(error))
        return false;
    return confine(error);
}

// Takes the listening socket from root, and tells root whether the recorder is ready.
static int receive_listener(Error *error) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_await(SERVICE_CHANNEL, &message, NO_DEADLINE, error))
        return -1;
    AUTO_CLOSE int listener = wire_take_descriptor(&message);
    bool is_ready = set_up(&message, error);
    wire_free(&message);
    if (!wire_reply(SERVICE_CHANNEL, &message, is_ready ? NULL : error))
        return -1;
    if (!is_ready)
        return -1;
    return descriptor_take(&listener);
}

// Waits for a recorder that is still on its way out, and returns the lock. It is an fcntl lock because `setup` asks it
// for the holder's process ID. A recorder keeps one byte in the file while it runs, so a byte found there means a
// crash.
static int take_over(void) {
    int lock = open(AUDIT_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool had_crashed = false;
    if (lock >= 0) {
        fcntl(lock, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
        had_crashed = lseek(lock, 0, SEEK_END) > 0;
    }
    // If this fails the recorder stays, to tell each session that wants to start why it cannot.
    Journal *journal = signing_journal(&(Error){0});
    if (journal && had_crashed)
        journal_note(
            journal, AUDIT_LOG_RECOVERED,
            json_pack("{ss}", "reason", "the recorder had crashed, so records on their way to it may be lost"));
    (void)!ftruncate(lock, 1);
    return lock;
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(077);
    tzset();
    int listener = receive_listener(&(Error){0});
    if (listener < 0)
        _exit(STATUS_REFUSED);
    close(SERVICE_CHANNEL);
    loop_on_signal(SIGCHLD, reap, NULL);
    loop_on_signal(SIGTERM, stop, NULL);
    int lock = take_over();
    connections_serve(listener);
    loop_run();
    connections_close_all();
    signing_finish();
    (void)!ftruncate(lock, 0);
    _exit(0);
}
