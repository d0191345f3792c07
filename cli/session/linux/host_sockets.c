// A Unix socket in a share leads out of the sandbox. Recent kernels refuse it; on older ones it is found and hidden.
// The kernel lists each socket under the name that it was bound by. A share is walked only if such a name does not
// settle where the socket is.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/session/session.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"
#include "lib/confine/confine.h"

typedef struct {
    Session *session;
    StringList inodes; // the low 32 bits of each listed socket's
    bool unsettled;
} Search;

static bool is_shared(const Session *session, const char *path) {
    return plan_find_share(&session->plan, path) || path_below(path, session->project.shared);
}

static void judge(Search *search, const char *name, uint32_t inode, uid_t owner) {
    char path[PATH_MAX];
    struct stat status;
    list_adopt(&search->inodes, string_format("%u", inode));
    if (name[0] != '/')
        search->unsettled |= owner == geteuid();
    else if (!realpath(name, path) || lstat(path, &status) != 0 || (uint32_t)status.st_ino != inode)
        search->unsettled |= is_shared(search->session, name);
    else if (is_shared(search->session, path))
        list_add_unique(&search->session->plan.masks.paths[MASK_HIDE], path);
}

static void read_entry(Search *search, const struct nlmsghdr *header) {
    AUTO_FREE char *name = NULL;
    const struct unix_diag_vfs *file = NULL;
    uid_t owner = geteuid();
    int left = (int)NLMSG_PAYLOAD(header, sizeof(struct unix_diag_msg));
    for (const struct rtattr *part = (const void *)((const struct unix_diag_msg *)NLMSG_DATA(header) + 1);
         RTA_OK(part, left); part = RTA_NEXT(part, left)) {
        if (part->rta_type == UNIX_DIAG_NAME && !name)
            name = string_format("%.*s", (int)RTA_PAYLOAD(part), (const char *)RTA_DATA(part));
        else if (part->rta_type == UNIX_DIAG_VFS)
            file = RTA_DATA(part);
        else if (part->rta_type == UNIX_DIAG_UID)
            owner = *(const uint32_t *)RTA_DATA(part);
    }
    if (name && file)
        judge(search, name, file->udiag_vfs_ino, owner);
}

static bool list_sockets(Search *search) {
    struct {
        struct nlmsghdr header;
        struct unix_diag_req query;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {AF_UNIX, .udiag_states = UINT32_MAX, .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS | UDIAG_SHOW_UID}};
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    static _Alignas(struct nlmsghdr) char answer[1 << 15];
    ssize_t size = kernel < 0 ? -1 : send(kernel, &request, sizeof request, 0);
    while (size >= 0 && (size = recv(kernel, answer, sizeof answer, 0)) > 0) {
        for (const struct nlmsghdr *header = (void *)answer; NLMSG_OK(header, size);
             header = NLMSG_NEXT(header, size)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return header->nlmsg_type == NLMSG_DONE && *(const int *)NLMSG_DATA(header) == 0;
            read_entry(search, header);
        }
    }
    return false;
}

static bool hide_if_socket(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    Search *search = context;
    if (!S_ISSOCK(status->st_mode))
        return true;
    // One that nobody has bound stays visible, so that a program inside can remove it and bind its own.
    AUTO_FREE char *inode = string_format("%u", (uint32_t)status->st_ino);
    if (search->inodes.count && !list_contains(&search->inodes, inode))
        return true;
    char above[PATH_MAX];
    if (!platform_descriptor_path(folder, above))
        return error_errno(error, "cannot hide the socket %s", name);
    AUTO_FREE char *path = string_format("%s/%s", above, name);
    list_add_unique(&search->session->plan.masks.paths[MASK_HIDE], path);
    return true;
}

bool session_hide_host_sockets(Session *session, Error *error) {
    if (confine_restricts_sockets())
        return true;
    Search search = {session};
    if (!list_sockets(&search)) {
        list_free(&search.inodes);
        search.unsettled = true;
    }
    bool searched = true;
    for (size_t i = 0; search.unsettled && searched && i < session->plan.share_count; i++) {
        AUTO_CLOSE int folder = tree_open(session->plan.shares[i].fd, ".");
        searched = folder < 0 || tree_walk(folder, hide_if_socket, &search, error);
    }
    list_free(&search.inodes);
    return searched || error_wrap(error, "cannot search the shares for sockets");
}
