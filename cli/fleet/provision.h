// `fleet provision`: sending a host a package, and the installer that the Ansible role also uses, to run as root there.
#pragma once

#include "cli/fleet/fanout.h"

#define AUTO_PROVISION AUTO(provision_free)

typedef struct {
    char *key_and_users; // the installer's last arguments
    const char *package; // the one for every host, or NULL if each has its own
    Buffer input;        // all that is sent to a host that gets `package`
} Provision;

// `package` may be NULL. With no `users`, each host enrols the one who logs in.
bool provision_prepare(const char *package, const StringList *users, Provision *provision, Error *error);
// A HostJob, whose context is the Provision.
bool provision_host(const Host *host, json_t *row, const void *context, Error *error);
void provision_free(Provision *provision);
