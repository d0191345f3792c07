// A Unix socket in a share leads out of the sandbox. Recent kernels refuse it; on older ones it is found and hidden.
// The kernel lists each socket under the name that it was bound by. The shares are walked only if such a name does not
// settle where the socket is.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/session/steps.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"
#include "lib/confine/confine.h"

enum { MAX_REPLY_BYTES = 1 << 15 };

typedef struct {
    Session *session;
    StringList inodes; // of the bound sockets: the low 32 bits, which is all that the kernel lists
    bool needs_walk;
} Search;

static bool is_shared(const Session *session, const char *path) {
    return plan_find_share(&session->plan, path) || path_below(path, session->project.shared);
}

static void hide(Session *session, const char *path) {
    list_add_unique(&session->plan.masks.paths[MASK_HIDE], path);
}

// Whether `name` still leads to the socket. If so, `path` is its real path.
static bool resolve_socket(const char *name, uint32_t inode, char path[PATH_MAX]) {
    if (!realpath(name, path))
        return false;
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    return (uint32_t)status.st_ino == inode;
}

static void consider_socket(Search *search, const char *name, uint32_t inode, uid_t owner) {
    list_adopt(&search->inodes, string_format("%u", inode));
    // A relative name could be anywhere. One of the caller's own may well be in a share.
    if (name[0] != '/') {
        if (owner == geteuid())
            search->needs_walk = true;
        return;
    }
    char path[PATH_MAX];
    if (resolve_socket(name, inode, path)) {
        if (is_shared(search->session, path))
            hide(search->session, path);
    } else if (is_shared(search->session, name)) {
        search->needs_walk = true; // it has been moved since it was bound
    }
}

static void read_entry(Search *search, const struct nlmsghdr *header) {
    AUTO_FREE char *name = NULL;
    const struct unix_diag_vfs *file = NULL;
    uid_t owner = geteuid(); // unless the kernel says
    const struct unix_diag_msg *entry = NLMSG_DATA(header);
    int left = (int)NLMSG_PAYLOAD(header, sizeof *entry);
    for (const struct rtattr *part = (const void *)(entry + 1); RTA_OK(part, left); part = RTA_NEXT(part, left)) {
        if (part->rta_type == UNIX_DIAG_NAME && !name)
            name = string_format("%.*s", (int)RTA_PAYLOAD(part), (const char *)RTA_DATA(part));
        else if (part->rta_type == UNIX_DIAG_VFS)
            file = RTA_DATA(part);
        else if (part->rta_type == UNIX_DIAG_UID)
            owner = *(const uint32_t *)RTA_DATA(part);
    }
    if (name && file)
        consider_socket(search, name, file->udiag_vfs_ino, owner);
}

static bool request_list(int kernel) {
    struct {
        struct nlmsghdr header;
        struct unix_diag_req query;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        .query = {.sdiag_family = AF_UNIX,
                  .udiag_states = UINT32_MAX,
                  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS | UDIAG_SHOW_UID},
    };
    return send(kernel, &request, sizeof request, 0) >= 0;
}

// False unless the kernel gave the whole list.
static bool list_sockets(Search *search) {
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    if (!request_list(kernel))
        return false;
    _Alignas(struct nlmsghdr) char reply[MAX_REPLY_BYTES];
    while (true) {
        ssize_t size = recv(kernel, reply, sizeof reply, 0);
        if (size <= 0)
            return false;
        for (const struct nlmsghdr *header = (void *)reply; NLMSG_OK(header, size); header = NLMSG_NEXT(header, size)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return header->nlmsg_type == NLMSG_DONE && *(const int *)NLMSG_DATA(header) == 0;
            read_entry(search, header);
        }
    }
}

static bool hide_if_socket(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    Search *search = context;
    if (!S_ISSOCK(status->st_mode))
        return true;
    // One that nobody has bound stays visible, so that a program inside can remove it and bind its own.
    AUTO_FREE char *inode = string_format("%u", (uint32_t)status->st_ino);
    if (search->inodes.count && !list_contains(&search->inodes, inode))
        return true;
    char parent[PATH_MAX];
    if (!platform_descriptor_path(folder, parent))
        return error_errno(error, "cannot hide the socket %s", name);
    AUTO_FREE char *path = string_format("%s/%s", parent, name);
    hide(search->session, path);
    return true;
}

static bool walk_shares(Search *search, Error *error) {
    const Plan *plan = &search->session->plan;
    for (size_t i = 0; i < plan->share_count; i++) {
        AUTO_CLOSE int folder = tree_open(plan->shares[i].fd, ".");
        if (folder < 0) // a shared file
            continue;
        if (!tree_walk(folder, hide_if_socket, search, error))
            return error_wrap(error, "cannot search the shares for sockets");
    }
    return true;
}

static void search_free(Search *search) {
    list_free(&search->inodes);
}

bool session_hide_host_sockets(Session *session, Error *error) {
    if (confine_restricts_sockets())
        return true;
    AUTO(search_free) Search search = {.session = session};
    // Without the whole list, every socket in a share is taken to be bound.
    if (!list_sockets(&search)) {
        list_free(&search.inodes);
        search.needs_walk = true;
    }
    if (!search.needs_walk)
        return true;
    return walk_shares(&search, error);
}
