#include "helper/root/accounts.h"

#include <stdio.h>
#include <unistd.h>

#include "helper/root/darwin/kill_uid.h"
#include "helper/root/darwin/leftovers.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/confine/darwin/uid_processes.h"
#include "lib/proto/registry.h"
#include "lib/proto/root_protocol.h"

// Of the project that this monitor closed last.
static int closed_lease = -1;
static uid_t cleared_account; // 0 if something of it may remain

static char *emptied_path(const Monitor *monitor) {
    return string_format("%s%u", REGISTRY_EMPTIED, monitor->caller);
}

// helper.conf, or the account's record, may have changed since it was listed.
static bool is_usable(const Settings *settings, const Project *entry) {
    AUTO_FREE char *homes = string_format("%s/homes", settings->volume);
    bool is_in_range = entry->uid >= settings->first_uid && entry->uid <= settings->last_uid;
    return entry->ready && is_in_range && path_below(entry->home, homes) && uid_is_project_account(entry->uid);
}

// The account leaves the list before a registry has it. A crash can then lose it, but never give it out twice.
static bool take(const char *list, const Settings *settings, Project *project) {
    AUTO_PROJECTS ProjectList accounts = {0};
    if (!registry_read_list(list, &accounts, &(Error){0}))
        return false;
    for (size_t i = 0; i < accounts.count; i++) {
        if (!is_usable(settings, &accounts.items[i]))
            continue;
        Project taken = accounts.items[i];
        accounts.items[i] = accounts.items[--accounts.count];
        if (!registry_write_list(list, &accounts, &(Error){0}))
            return false;
        snprintf(taken.path, sizeof taken.path, "%s", project->path);
        taken.ready = false;
        *project = taken;
        return true;
    }
    return false;
}

size_t accounts_count_spare(const Settings *settings) {
    size_t count = 0;
    AUTO_PROJECTS ProjectList reserve = {0};
    registry_read_list(REGISTRY_RESERVE, &reserve, &(Error){0});
    for (size_t i = 0; i < reserve.count; i++)
        count += is_usable(settings, &reserve.items[i]);
    // Those of `setup --accounts` lie before the first free uid.
    uint64_t uid = 0;
    if (!registry_next_uid(settings, &uid, &(Error){0}))
        return count;
    for (; uid <= settings->last_uid && getpwuid((uid_t)uid); uid++)
        count += registry_is_spare((uid_t)uid);
    return count;
}

bool accounts_take_emptied(const Monitor *monitor, Project *project) {
    AUTO_FREE char *list = emptied_path(monitor);
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(monitor->caller, &projects, &(Error){0}))
        return false;
    Project taken = *project;
    if (!take(list, &monitor->settings, &taken))
        return false;
    // A removal that was cut short has listed the account as emptied, and left its project in the registry too.
    for (size_t i = 0; i < projects.count; i++)
        if (projects.items[i].uid == taken.uid)
            return false;
    *project = taken;
    return true;
}

// What a failed attempt left of a record. One with another uid is somebody else's.
static void discard_half_made(const Project *project) {
    const struct passwd *user = getpwnam(project->account);
    if (!user || user->pw_uid == project->uid)
        account_remove(project->account, &(Error){0});
}

bool accounts_provide(const Monitor *monitor, Project *project, Error *error) {
    if (account_create(project->account, project->uid, project->home, error))
        return true;
    // The home is made after the account. A project that has one has run, and cannot change its uid.
    if (access(project->home, F_OK) == 0)
        return false;
    Project half_made = *project;
    if (!take(REGISTRY_RESERVE, &monitor->settings, project))
        return error_wrap(error, "no spare account is left; make some with `sudo sandvault setup`, or many with "
                                 "`sudo sandvault setup --accounts 20`");
    fprintf(stderr, "sandvault-helper: a project takes the spare account %s: %s\n", project->account, error->message);
    discard_half_made(&half_made);
    return true;
}

void accounts_close(const Project *project) {
    descriptor_close(&closed_lease);
    cleared_account = leftovers_clear_account(project->uid) ? project->uid : 0;
    // The guest that works for the removal must not be killed by a session's monitor that is late to finish.
    closed_lease = kill_uid_lease(project->uid, &(Error){0});
}

static bool list_as_emptied(const Monitor *monitor, const Project *project, Error *error) {
    AUTO_FREE char *list = emptied_path(monitor);
    AUTO_PROJECTS ProjectList accounts = {0};
    if (!registry_read_list(list, &accounts, error))
        return false;
    if (projects_find(&accounts, project->path))
        return true;
    projects_add(&accounts, project)->ready = true;
    return registry_write_list(list, &accounts, error);
}

// A spare exists because macOS may refuse to make another. And once a caller has a list, macOS has refused something:
// to ask again could cost each of their ephemeral sessions a dialog, or ten seconds.
static bool is_better_kept(const Monitor *monitor, const Project *project) {
    AUTO_FREE char *list = emptied_path(monitor);
    return registry_is_spare(project->uid) || access(list, F_OK) == 0;
}

bool accounts_release(const Monitor *monitor, const Project *project, bool is_reusable, Error *error) {
    descriptor_close(&closed_lease);
    bool is_emptied = is_reusable && cleared_account == project->uid;
    if (is_emptied && is_better_kept(monitor, project))
        return list_as_emptied(monitor, project, error);
    if (account_delete(project->account, error))
        return account_remove_group(project->account, error);
    if (is_emptied)
        return list_as_emptied(monitor, project, error);
    // This may be refused too. The uid is safe all the same, since it is on no list, and the registry only counts up.
    account_retire(project->account, &(Error){0});
    return true;
}
