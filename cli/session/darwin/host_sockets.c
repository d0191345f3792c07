// A Unix socket in a share leads out of the sandbox. Seatbelt allows sockets by path, wherever the session can write,
// so each one that is bound when the session starts is hidden.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cli/session/steps.h"
#include "lib/base/descriptor.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

// Whether it is certain that nobody has bound the socket. Connecting for datagrams disturbs no server: one that takes
// streams gives EPROTOTYPE, and nothing is sent to one that does not.
static bool is_stale(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return false;
    memcpy(address.sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (fd < 0)
        return false;
    return connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
}

static bool hide_if_socket(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    Session *session = context;
    // One of the account's leads only to another session of this project.
    if (!S_ISSOCK(status->st_mode) || status->st_uid == session->project.uid)
        return true;
    char parent[PATH_MAX];
    if (!platform_descriptor_path(folder, parent))
        return error_errno(error, "cannot hide the socket %s", name);
    AUTO_FREE char *path = string_format("%s/%s", parent, name);
    // A stale one stays visible, so that a program inside can remove it and bind its own.
    if (!is_stale(path))
        list_add_unique(&session->plan.masks.paths[MASK_HIDE], path);
    return true;
}

static bool search(Session *session, int base, const char *name, const char *path, Error *error) {
    AUTO_CLOSE int folder = tree_open(base, name);
    if (folder < 0) // a shared file, or the shared folder of an account that is still to be made
        return true;
    if (tree_walk(folder, hide_if_socket, session, error))
        return true;
    // What lies too deep for the walk gets no ACL entry either. An agent must not stop its next session that way.
    if (error->code == ELOOP)
        return true;
    return error_wrap(error, "cannot search %s for sockets", path);
}

bool session_hide_host_sockets(Session *session, Error *error) {
    const Plan *plan = &session->plan;
    for (size_t i = 0; i < plan->share_count; i++) {
        if (plan->shares[i].access != SHARE_WRITE)
            continue;
        if (!search(session, plan->shares[i].fd, ".", plan->shares[i].path, error))
            return false;
    }
    return search(session, AT_FDCWD, session->project.shared, session->project.shared, error);
}
