// A made-up account's uid can be used again as soon as its monitor has gone. All that it owned was on a tmpfs, and an
// idmapped share stores the caller's uid in its place.
#include "helper/root/linux/ephemeral.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/ephemeral.h"
#include "helper/root/linux/mount.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

#define UID_LOCKS LAYOUT_RUN "/ephemeral"
// These are inside.
#define HOST_ETC "/.etc"
#define HOME_SOURCE ROOTFS_PRIVATE "/home"
#define SHARED_SOURCE ROOTFS_PRIVATE "/shared"
#define TEMPLATE_WORK ROOTFS_PRIVATE "/work"
// The lower layer is the working directory.
#define TEMPLATE_OPTIONS                                                                                               \
    "lowerdir=.,upperdir=" HOME_SOURCE ",workdir=" TEMPLATE_WORK ",redirect_dir=on,index=off,metacopy=off"

enum { MAX_ACCOUNT_FILE_BYTES = 64 << 20 };

static bool is_unused_id(uid_t id, const Settings *settings) {
    bool is_for_projects = id >= settings->first_uid && id <= settings->last_uid;
    return !is_for_projects && !getpwuid(id) && !getgrgid(id);
}

// Each uid stands for one byte of a file, and is taken by locking that byte.
static bool take_uid(const Settings *settings, uid_t *taken, Error *error) {
    AUTO_CLOSE int locks = open(UID_LOCKS, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (locks < 0)
        return error_errno(error, "cannot open %s", UID_LOCKS);
    for (uid_t tries = 0; tries < LAYOUT_EPHEMERAL_UIDS; tries++) {
        // Each monitor starts its search at another place.
        uid_t uid = LAYOUT_FIRST_EPHEMERAL_UID + ((uid_t)getpid() + tries) % LAYOUT_EPHEMERAL_UIDS;
        if (!is_unused_id(uid, settings))
            continue;
        if (fcntl(locks, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = uid, .l_len = 1}) != 0)
            continue;
        // The file stays open, so the lock lasts as long as this monitor.
        descriptor_take(&locks);
        *taken = uid;
        return true;
    }
    return error_set(error, "every uid for ephemeral sessions is in use; wait for one to end");
}

bool ephemeral_choose(Monitor *monitor, Error *error) {
    static uid_t uid; // the same for the terms and for the start
    if (uid == 0 && !take_uid(&monitor->settings, &uid, error))
        return false;
    Project *project = &monitor->project;
    project->uid = uid;
    snprintf(project->account, sizeof project->account, "%sephemeral-%u", PROJECT_ACCOUNT_PREFIX, uid);
    // These two paths exist only inside, so an odd name spoils only the caller's own session. A template's folder is
    // named after the home that it was saved from, and the new home takes that name, so that the absolute paths in its
    // files still hold.
    const char *template = monitor->plan.template;
    const char *home_name = template[0] ? path_name(template) : project->account;
    snprintf(project->home, sizeof project->home, "%s/homes/%.32s", monitor->settings.volume, home_name);
    snprintf(project->shared, sizeof project->shared, "%s/shared/%s", monitor->settings.volume, project->account);
    return true;
}

// Makes `source` on the tmpfs, and mounts it at `path`. No share may overlap that path, so it leads into none.
static bool mount_new_folder(const char *source, const char *path, uid_t account, Error *error) {
    if (mkdir(source, 0700) != 0)
        return error_errno(error, "cannot make %s", source);
    if (chown(source, account, account) != 0)
        return error_errno(error, "cannot give %s to the account", source);
    AUTO_CLOSE int clone = mount_clone_path(source, true, error);
    if (clone < 0)
        return false;
    return mount_attach(clone, "/", path, error);
}

// Makes the home an overlay of the template. That is one of the shares, so the caller owns it, and it is read-only.
//
// Root mounts this with all its rights, unlike the overlay of overlay.h. There the upper layer is the caller's folder,
// where a copy of another user's file would be theirs to read. Here it is new and on the sandbox's tmpfs, and is
// reached only through the overlay, which checks the agent's own rights to each file.
static bool mount_template(const SandboxSpec *spec, const ShareMounts *mounts, Error *error) {
    const ShareMount *template = NULL;
    for (size_t i = 0; !template && i < mounts->count; i++)
        if (strcmp(mounts->items[i].path, spec->plan->template) == 0)
            template = &mounts->items[i];
    if (!template)
        return error_set(error, "the template is not among the shares");
    // It is named as the working directory, so that none of the caller's text is among the mount's options.
    if (fchdir(template->clone) != 0)
        return error_errno(error, "cannot enter the template");
    if (mkdir(TEMPLATE_WORK, 0700) != 0)
        return error_errno(error, "cannot make %s", TEMPLATE_WORK);
    if (mount("template", spec->project->home, "overlay", MS_NOSUID | MS_NODEV, TEMPLATE_OPTIONS) != 0)
        return error_errno(error, "cannot mount overlayfs over the template");
    return true;
}

static bool mount_folders(const SandboxSpec *spec, const ShareMounts *mounts, Error *error) {
    const Project *project = spec->project;
    if (!mount_new_folder(HOME_SOURCE, project->home, project->uid, error))
        return false;
    if (!mount_new_folder(SHARED_SOURCE, project->shared, project->uid, error))
        return false;
    if (!spec->plan->template[0])
        return true;
    return mount_template(spec, mounts, error);
}

// A mount on /etc/passwd would vanish when the host next replaces that file. So the host's /etc is moved aside, and the
// folder on the tmpfs beneath it is filled with links, any of which can then be replaced.
static bool turn_etc_into_links(Error *error) {
    if (mkdir(HOST_ETC, 0755) != 0)
        return error_errno(error, "cannot make %s", HOST_ETC);
    if (mount("/etc", HOST_ETC, NULL, MS_MOVE, NULL) != 0)
        return error_errno(error, "cannot move /etc aside");
    AUTO_FOLDER DIR *host_etc = opendir(HOST_ETC);
    for (const char *name = folder_next(host_etc); name; name = folder_next(host_etc)) {
        AUTO_FREE char *target = path_join(HOST_ETC, name);
        AUTO_FREE char *link = path_join("/etc", name);
        if (symlink(target, link) != 0)
            return error_errno(error, "cannot link %s", target);
    }
    return true;
}

// Replaces the link /etc/NAME with a copy of the host's file, after one more line.
static bool prepend_line(const char *name, const char *line, Error *error) {
    AUTO_FREE char *source = path_join(HOST_ETC, name);
    AUTO_FREE char *target = path_join("/etc", name);
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, line);
    if (!file_read(AT_FDCWD, source, MAX_ACCOUNT_FILE_BYTES, &text, error))
        return false;
    if (unlink(target) != 0)
        return error_errno(error, "cannot replace %s", target);
    return file_write_text(AT_FDCWD, target, text.data, 0644, error);
}

bool ephemeral_mount(const SandboxSpec *spec, const ShareMounts *mounts, Error *error) {
    if (!mount_folders(spec, mounts, error))
        return error_wrap(error, "cannot make the ephemeral home (--share acl makes one another way)");
    // Many programs fail unless they can look their own user up.
    if (!turn_etc_into_links(error))
        return false;
    const Project *project = spec->project;
    AUTO_FREE char *user =
        string_format("%s:x:%u:%u::%s:/bin/sh\n", project->account, project->uid, project->uid, project->home);
    AUTO_FREE char *group = string_format("%s:x:%u:\n", project->account, project->uid);
    if (!prepend_line("passwd", user, error))
        return false;
    return prepend_line("group", group, error);
}
