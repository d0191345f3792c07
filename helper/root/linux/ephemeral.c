// The uid can be used again as soon as its monitor is gone: what it owned was on a tmpfs, and an idmapped share stores
// the caller's uid in its place.
#include "helper/root/linux/ephemeral.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/ephemeral.h"
#include "helper/root/linux/rootfs.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

#define HOST_ETC "/.etc"
#define UPPER ROOTFS_MASKS "/home"
#define WORK ROOTFS_MASKS "/work"

bool ephemeral_is_unlisted(const Plan *plan) {
    return plan->ephemeral && plan->sharing != SHARING_ACL;
}

// Each uid is a byte of one file, and the lock on it goes with this process.
static uid_t take_uid(const Settings *settings) {
    static int locks = -1;
    locks = locks >= 0 ? locks : open(LAYOUT_RUN "/ephemeral", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (uid_t tries = 0; tries < LAYOUT_EPHEMERAL_UIDS; tries++) {
        uid_t uid = LAYOUT_FIRST_EPHEMERAL_UID + ((uid_t)getpid() + tries) % LAYOUT_EPHEMERAL_UIDS;
        if ((uid < settings->first_uid || uid > settings->last_uid) && !getpwuid(uid) && !getgrgid(uid) &&
            fcntl(locks, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = uid, .l_len = 1}) == 0)
            return uid;
    }
    return 0;
}

bool ephemeral_choose(Monitor *monitor, Error *error) {
    static uid_t uid;
    Project *project = &monitor->project;
    const char *template = monitor->plan.template, *volume = monitor->settings.volume;
    project->uid = uid = uid ? uid : take_uid(&monitor->settings);
    snprintf(project->account, sizeof project->account, "%sephemeral-%u", PROJECT_ACCOUNT_PREFIX, uid);
    // A template is named after the home that it was, so the absolute paths in it still hold.
    snprintf(project->home, sizeof project->home, "%s/homes/%.32s", volume,
             *template ? path_name(template) : project->account);
    snprintf(project->shared, sizeof project->shared, "%s/shared/%s", volume, project->account);
    return uid || error_set(error, "every uid for ephemeral sessions is in use; wait for one to end");
}

// The only folders that this can make or own are on the tmpfs: no share may overlap the path.
static bool make_own_folder(const char *source, const char *path, uid_t uid) {
    AUTO_CLOSE int fd =
        mkdir(source, 0700) == 0 && chown(source, uid, uid) == 0 ? open(source, O_PATH | O_CLOEXEC) : -1;
    AUTO_CLOSE int tree = mount_clone(fd, true);
    return tree >= 0 && mount_attach(tree, "/", path);
}

static bool lay_over_template(const SandboxSpec *spec, const MountList *mounts) {
    for (const Mount *lower = mounts->items; lower < mounts->items + mounts->count; lower++)
        if (strcmp(lower->path, spec->plan->template) == 0)
            return fchdir(lower->tree) == 0 && mkdir(WORK, 0700) == 0 &&
                   mount("template", spec->project->home, "overlay", MS_NOSUID | MS_NODEV,
                         "lowerdir=.,upperdir=" UPPER ",workdir=" WORK ",redirect_dir=on,index=off,metacopy=off") == 0;
    return !spec->plan->template[0];
}

static bool extend_table(const char *name, const char *line, Error *error) {
    AUTO_FREE char *source = string_format(HOST_ETC "/%s", name), *target = string_format("/etc/%s", name);
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, line);
    unlink(target);
    return file_read(AT_FDCWD, source, 64 << 20, &text, error) &&
           file_write_text(AT_FDCWD, target, text.data, 0644, error);
}

// A mount on /etc/passwd would vanish when the host next replaces that file, so /etc becomes a folder of links.
static bool name_account(const Project *project, Error *error) {
    if (mkdir(HOST_ETC, 0755) != 0 || mount("/etc", HOST_ETC, NULL, MS_MOVE, NULL) != 0 || chdir("/etc") != 0)
        return error_errno(error, "cannot move /etc aside");
    AUTO_FOLDER DIR *host = opendir(HOST_ETC);
    for (const char *name = NULL; (name = folder_next(host));) {
        AUTO_FREE char *target = string_format(HOST_ETC "/%s", name);
        if (symlink(target, name) != 0)
            return error_errno(error, "cannot link %s", target);
    }
    AUTO_FREE char *user =
        string_format("%s:x:%u:%u::%s:/bin/sh\n", project->account, project->uid, project->uid, project->home);
    AUTO_FREE char *group = string_format("%s:x:%u:\n", project->account, project->uid);
    return extend_table("passwd", user, error) && extend_table("group", group, error);
}

bool ephemeral_mount(const SandboxSpec *spec, const MountList *mounts, Error *error) {
    const Project *project = spec->project;
    if (!make_own_folder(UPPER, project->home, project->uid) ||
        !make_own_folder(ROOTFS_MASKS "/shared", project->shared, project->uid) || !lay_over_template(spec, mounts))
        return error_errno(error, "cannot make the ephemeral home (--share acl makes one another way)");
    return name_account(project, error);
}
