// Seatbelt. A session's profile comes ready made; a service's is built here from its lists.
#include "lib/confine/confine.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/darwin/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/tcp.h"
#include "lib/seatbelt/fallback.h"
#include "lib/seatbelt/ports.h"

static bool apply_as_it_is(const char *text, const StringList *parameters, Error *error) {
    const char *const *pairs = parameters->count ? (const char *const *)parameters->items : (const char *[]){NULL};
    char *message = NULL;
    if (sandbox_init_with_parameters(text, 0, pairs, &message) == 0)
        return true;
    error_set(error, "Seatbelt refuses the profile: %s", message ? message : "it gives no reason");
    sandbox_free_error(message);
    return false;
}

// A profile cannot be taken off again, so a child tries it.
static bool accepts(const char *text, const void *parameters) {
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0)
        _exit(apply_as_it_is(text, parameters, &(Error){0}) ? 0 : STATUS_NO);
    return process_wait(child) == 0;
}

// A profile that is refused confines nothing, so a smaller one can be tried after it.
static bool apply(const char *text, const StringList *parameters, StringList *warnings, Error *error) {
    if (apply_as_it_is(text, parameters, error))
        return true;
    AUTO_FREE char *required = seatbelt_without_optional(text);
    if (apply_as_it_is(required, parameters, error))
        return true;
    AUTO_LIST StringList unheard = {0};
    AUTO_FREE char *smaller = seatbelt_without_refused(required, accepts, parameters, warnings ? warnings : &unheard);
    if (apply_as_it_is(smaller, parameters, error))
        return true;
    return error_wrap(error, "a wall cannot be built on this macOS; update sandvault, or send us the output of "
                             "`sandvault doctor --report`");
}

static bool confine_service(const Confinement *confinement, Error *error) {
    AUTO_SEATBELT Seatbelt profile = {0};
    seatbelt_begin(&profile, "sandvault-service");
    seatbelt_include(&profile, "service");
    if (confinement->network)
        seatbelt_include(&profile, "gateway");
    for (size_t i = 0; i < confinement->read.count; i++)
        seatbelt_allow_path(&profile, confinement->read.items[i], false);
    for (size_t i = 0; i < confinement->write.count; i++)
        seatbelt_allow_path(&profile, confinement->write.items[i], true);
    if (confinement->sockets.count)
        seatbelt_include(&profile, "syslog");
    return apply(buffer_text(&profile.text), &profile.parameters, confinement->warnings, error);
}

bool confine_find_user_folder(char folder[PATH_MAX]) {
    char temporary[PATH_MAX];
    size_t size = confstr(_CS_DARWIN_USER_TEMP_DIR, temporary, sizeof temporary);
    if (size == 0 || size > sizeof temporary)
        return false;
    if (!realpath(temporary, folder))
        return false;
    if (!path_go_up(folder))
        return false;
    // The profile will allow writing there, so an answer that points anywhere else is not used.
    return path_below(folder, "/private/var/folders") != NULL;
}

// A profile may open all of localhost, and then close the ports that are in use. This sees that the later rule wins.
static bool check_closed_port(Error *error) {
    AUTO_CLOSE int fd = tcp_open(&tcp_loopbacks[0], SOCK_STREAM);
    if (fd < 0)
        return error_errno(error, "cannot make a socket");
    struct sockaddr_storage address;
    socklen_t size = tcp_socket_address(&tcp_loopbacks[0], SEATBELT_TEST_PORT, &address);
    if (connect(fd, (const struct sockaddr *)&address, size) != 0 && errno == EPERM)
        return true;
    return error_set(error, "this macOS does not keep a port closed among open ones; put \"network\": "
                            "{\"strict_ports\": true} in your policy, and allow single ports of localhost");
}

static bool confine_session(const Confinement *confinement, Error *error) {
    AUTO_LIST StringList parameters = {0};
    list_extend(&parameters, &confinement->parameters);
    char folder[PATH_MAX];
    bool has_folder = confine_find_user_folder(folder);
    list_add(&parameters, SEATBELT_USER_FOLDER);
    list_add(&parameters, has_folder ? folder : "/private/var/empty");
    if (!apply(confinement->profile, &parameters, confinement->warnings, error))
        return false;
    return check_closed_port(error);
}

bool confine_self(const Confinement *confinement, Error *error) {
    if (confinement->unconfined)
        return true;
    if (confinement->profile)
        return confine_session(confinement, error);
    // A service may hold secrets, which a core dump would write to the disk.
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_cur = 0, .rlim_max = 0}) != 0)
        return error_errno(error, "cannot turn off dumps");
    return confine_service(confinement, error);
}

bool confine_restricts_sockets(void) {
    return true;
}

static bool can_apply_a_profile(void) {
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0) {
        bool is_confined = confine_service(&(Confinement){0}, &(Error){0});
        _exit(is_confined ? 0 : STATUS_NO);
    }
    return process_wait(child) == 0;
}

char *confine_describe(Error *error) {
    if (can_apply_a_profile())
        return string_copy("Seatbelt");
    error_set(error, "no Seatbelt profile can be applied; profiles do not nest, so run this outside any sandbox");
    return NULL;
}
