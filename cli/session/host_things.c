// --socket and --device: single things of this machine that the session may use, with the caller's rights to them.
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/devices.h"

enum { MAX_SOCKETS = 32 };

// What an agent could do with one whose path matches.
static const struct {
    const char *patterns, *danger;
} dangers[] = {
    {"*docker* *podman* *containerd* *crio* *buildkit* *libvirt* *lxd* *incus* *snapd* *colima* *orbstack*",
     "start a container or a machine that has all your files"},
    {"*/bus *dbus* *systemd* *tmux* *screen* *zellij* *emacs* *nvim* *vscode* *kitty* *wezterm* *sway* */i3/*",
     "run any command as you"},
    {"*X11* *wayland* /dev/uinput /dev/input/* /dev/hidraw* /dev/tty /dev/tty[0-9]* /dev/pts/* /dev/ttys[0-9]* "
     "/dev/console",
     "read and type what you do"},
    {"*ssh* *agent* *keyring* *gnupg* *1password* *Listeners", "use your keys"},
    {"/dev/mem /dev/kmem /dev/port /dev/sg[0-9]* /dev/nvme* /dev/mapper/* /dev/loop* /dev/*disk*",
     "read and change this machine's disks or memory"},
};

// Clients find a socket by these.
static const char *const socket_variables[] = {"SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "MYSQL_UNIX_PORT"};

// The names of the home's folders say nothing of what it is.
static const char *find_danger(const char *path, const struct stat *status) {
    if (S_ISBLK(status->st_mode))
        return "read and change a whole disk";
    const char *in_home = path_below(path, caller_home());
    const char *judged = in_home ? in_home - 1 : path;
    for (size_t i = 0; i < COUNT_OF(dangers); i++) {
        AUTO_LIST StringList patterns = {0};
        list_split(&patterns, dangers[i].patterns, ' ');
        if (wildcard_any_matches((const char *const *)patterns.items, patterns.count, judged, FNM_CASEFOLD))
            return dangers[i].danger;
    }
    return NULL;
}

static void warn_if_dangerous(const char *path, const struct stat *status) {
    const char *danger = find_danger(path, status);
    if (danger)
        output_notice("warning: %s gives this machine away: through it the agent can %s", path, danger);
}

static bool check_socket(const char *path, struct stat *status, Error *error) {
    if (lstat(path, status) != 0)
        return error_errno(error, "cannot share %s", path);
    if (!S_ISSOCK(status->st_mode))
        return error_set(error, "%s is not a socket; share a file or a folder with --read or --write", path);
    if (path_below(path, LAYOUT_RUN) || strcmp(path, LAYOUT_SOCKET) == 0 || path_below(path, caller_state_folder()))
        return error_set(error, "cannot share %s: it is sandvault's own, and leads out of every sandbox", path);
    if (access(path, W_OK) != 0)
        return error_errno(error, "cannot share %s, since you may not use it yourself", path);
    return true;
}

static void pass_socket_variables(Session *session, const char *path, const char *inside) {
    for (size_t i = 0; i < COUNT_OF(socket_variables); i++) {
        const char *value = getenv(socket_variables[i]);
        bool is_url = value && text_starts_with(value, "unix://");
        AUTO_FREE char *real = value ? realpath(is_url ? value + strlen("unix://") : value, NULL) : NULL;
        bool is_dockers_usual =
            !value && strcmp(socket_variables[i], "DOCKER_HOST") == 0 && text_ends_with(path, "/docker.sock");
        if (!is_dockers_usual && (!real || strcmp(real, path) != 0))
            continue;
        AUTO_FREE char *new_value = string_format("%s%s", is_url || is_dockers_usual ? "unix://" : "", inside);
        variables_set(&session->launch.seed_files.variables, socket_variables[i], new_value);
    }
}

// The guest listens in its place, and the CLI connects for it. So the server sees the caller, and no descriptor passes.
bool session_open_sockets(Session *session, Error *error) {
    const RuleList *sockets = &session->loaded.policy.files.sockets;
    if (sockets->count > MAX_SOCKETS)
        return error_set(error, "a session may have %d sockets of this machine", MAX_SOCKETS);
    for (size_t i = 0; i < sockets->count; i++) {
        const char *path = sockets->items[i].text;
        struct stat status;
        if (!check_socket(path, &status, error))
            return false;
        warn_if_dangerous(path, &status);
        StandIn own = {.kind = STAND_IN_SOCKET, .path = string_copy(path), .name = string_format("%zu", i)};
        own.needs_mount = native_can_mount();
        own.is_writable = true;
        guest_setup_add(&session->setup, own);
        AUTO_FREE char *elsewhere = string_format(SEED_FOLDER "/" STAND_IN_SOCKETS "/%zu", i);
        pass_socket_variables(session, path, native_can_mount() ? path : elsewhere);
        if (!native_can_mount() && !(status.st_mode & S_IWOTH))
            output_notice("%s is closed to other users, so inside it is at %s", path, elsewhere);
    }
    return true;
}

// That the caller can open it is the proof that root asks for.
static bool open_device(Session *session, const char *path, Error *error) {
    GuestSetup *setup = &session->setup;
    if (list_contains(&setup->devices, path))
        return true;
    if (setup->devices.count == MAX_DEVICES)
        return error_set(error, "a session may have %d devices of this machine", MAX_DEVICES);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot share %s, since you cannot open it for reading and writing", path);
    setup->device_fds[setup->devices.count] = fd;
    list_add(&setup->devices, path);
    return true;
}

static bool add_device(Session *session, const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return error_errno(error, "cannot share %s", path);
    if (!path_below(path, "/dev") || (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode)))
        return error_set(error, "%s is not a device in /dev; share a file or a folder with --read or --write", path);
    warn_if_dangerous(path, &status);
    // On macOS the profile opens the way, and the account's own rights decide.
    return !native_can_mount() || open_device(session, path, error);
}

// One policy may serve machines with and without a GPU, so that is no reason to refuse.
static void add_gpu(Session *session) {
    size_t count = session->setup.devices.count;
    Error why = {.message = "this machine has none"};
    for (const char *const *pattern = devices_of_gpu; *pattern; pattern++) {
        AUTO(globfree) glob_t found = {0};
        glob(*pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            open_device(session, found.gl_pathv[i], &why);
    }
    if (session->setup.devices.count == count)
        output_notice("this session has no GPU: %s", why.message);
}

bool session_open_devices(Session *session, Error *error) {
    const Policy *policy = &session->loaded.policy;
    if (policy->gpu.number && native_can_mount())
        add_gpu(session);
    for (size_t i = 0; i < policy->files.devices.count; i++)
        if (!add_device(session, policy->files.devices.items[i].text, error))
            return false;
    return true;
}
