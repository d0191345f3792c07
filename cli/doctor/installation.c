#include "cli/doctor/installation.h"

#include <string.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "cli/client/recorder.h"
#include "cli/client/service.h"
#include "lib/base/account.h"
#include "lib/base/layout.h"
#include "lib/base/settings.h"
#include "lib/confine/confine.h"
#include "lib/policy/ceiling.h"

// Returns what it found, or NULL with the problem and its fix in `error`.
typedef char *Check(Service *service, Error *error);

static char *check_kernel(Service *service, Error *error) {
    return confine_describe(error);
}

static char *check_programs(Service *service, Error *error) {
    if (!install_check_programs(error))
        return NULL;
    return string_copy(LAYOUT_PROGRAMS " is current, and only root can change it");
}

static char *check_accounts(Service *service, Error *error) {
    if (!install_check_accounts(error))
        return NULL;
    return string_copy("the service accounts exist");
}

static char *check_settings(Service *service, Error *error) {
    Settings settings;
    if (!settings_read(&settings, error))
        return NULL;
    if (!install_check_volume(&settings, error))
        return NULL;
    return string_format("accounts from uid %d, homes under %s", (int)settings.first_uid, settings.volume);
}

static char *check_ceiling(Service *service, Error *error) {
    AUTO_POLICY Policy ceiling = {0};
    if (!ceiling_read(LAYOUT_CEILING, NULL, &ceiling, error))
        return NULL;
    return string_copy(access(LAYOUT_CEILING, F_OK) == 0 ? LAYOUT_CEILING " is valid" : "there is none");
}

static char *check_enrolment(Service *service, Error *error) {
    const struct passwd *user = getpwuid(geteuid());
    if (user && (user->pw_uid == 0 || account_in_group(user, CALLERS_GROUP)))
        return string_format("%s may use sandvault", user->pw_name);
    error_set(error, "you are not enrolled; run: sudo sandvault setup --user %s", user ? user->pw_name : "NAME");
    return NULL;
}

// Connects `service`, for the checks that follow.
static char *check_helper(Service *service, Error *error) {
    if (!service_connect(service, error))
        return NULL;
    if (strcmp(service->version, SANDVAULT_VERSION) == 0)
        return string_format("version %s answers", service->version);
    error_set(error, "it is version %s, not %s; run: sudo sandvault setup", service->version, SANDVAULT_VERSION);
    return NULL;
}

static bool require_helper(const Service *service, Error *error) {
    if (!service->version[0])
        return error_set(error, "cannot be checked until the helper answers");
    return true;
}

static char *check_sandbox(Service *service, Error *error) {
    if (!require_helper(service, error))
        return NULL;
    if (!service_call(service, &(Message){.type = REQUEST_CHECK}, NULL, error))
        return NULL;
    return string_copy("the helper has built one");
}

static char *check_audit_log(Service *service, Error *error) {
    if (!require_helper(service, error))
        return NULL;
    if (!recorder_client_check(error))
        return NULL;
    return string_copy("the recorder can write it");
}

static const struct {
    const char *name;
    Check *run;
} checks[] = {
    {"kernel", check_kernel},     {"programs", check_programs}, {"accounts", check_accounts},
    {"settings", check_settings}, {"ceiling", check_ceiling},   {"enrolment", check_enrolment},
    {"helper", check_helper},     {"sandbox", check_sandbox},   {"audit log", check_audit_log},
};

bool installation_has_check(const char *name) {
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (strcmp(checks[i].name, name) == 0)
            return true;
    return false;
}

void installation_check(const StringList *names, Findings *findings) {
    AUTO_SERVICE Service service = NO_SERVICE;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        // Each is made, wanted or not, since some need those before them.
        Error problem = {0};
        AUTO_FREE char *found = checks[i].run(&service, &problem);
        if (names->count > 0 && !list_contains(names, checks[i].name))
            continue;
        findings_add(findings, (Finding){.check = checks[i].name,
                                         .verdict = found ? FINDING_OK : FINDING_FAILED,
                                         .seen = string_copy(found ? found : problem.message)});
    }
}
