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
    for (pid_t child = 0; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
        seal_reaped(child);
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
    // The folder above, so that the log's own may be made or mounted later. Its other files are root's.
    list_add(&confinement.write, LAYOUT_LOG);
    list_add(&confinement.write, AUDIT_STATE);
    // Where a syslog daemon's socket lies, or the link to it leads.
    list_add(&confinement.sockets, "/dev");
    list_add(&confinement.sockets, LAYOUT_ROOT "/var/run");
    return confine_self(&confinement, error);
}

// It outlives the monitor that starts it, which waits for its children.
static bool leave_parent(Error *error) {
    pid_t child = fork();
    if (child > 0)
        _exit(0);
    return (child == 0 && setsid() >= 0) || error_errno(error, "the recorder cannot fork");
}

static int receive_listener(Error *error) {
    AUTO_MESSAGE Message message = {0};
    if (!wire_await(SERVICE_CHANNEL, &message, NO_DEADLINE, error))
        return -1;
    int listener = wire_take_descriptor(&message);
    bool ready = wire_finish(&message, error) && (sodium_init() >= 0 || error_set(error, "cannot start libsodium")) &&
                 leave_parent(error) && confine(error);
    wire_free(&message);
    return wire_reply(SERVICE_CHANNEL, &message, ready ? NULL : error) && ready ? listener : -1;
}

// Waits for a recorder that is still on its way out. The lock's file is empty unless one runs, or has crashed.
static int take_over(void) {
    int lock = open(AUDIT_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0)
        fcntl(lock, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    // If this fails the recorder stays, to tell each session that wants to start why it cannot.
    Journal *journal = seal_journal(&(Error){0});
    if (journal && lock >= 0 && lseek(lock, 0, SEEK_END) > 0)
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
    seal_finish();
    (void)!ftruncate(lock, 0);
    _exit(0);
}
