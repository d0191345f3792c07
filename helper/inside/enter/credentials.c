// The agent's credentials file. While a login is stored, the file holds its placeholders. A login that was made inside
// the project is kept in a copy of the file meanwhile, and is put back after `sandvault logout`.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/inside/enter/enter.h"
#include "lib/base/descriptor.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/policy/agent.h"
#include "lib/policy/login.h"
#include "lib/proto/seed_files.h"

typedef struct {
    LoginRules rules;
    char *path;
    json_t *object; // what the file holds; NULL if that is not a JSON object
} Credentials;

static void credentials_free(Credentials *file) {
    free(file->path);
    json_decref(file->object);
}

// The value that a template stands for, or NULL for none. {"from": [NAME...], "or": VALUE} is what those names lead to
// in the profile, or else VALUE.
static json_t *fill_template(const json_t *template, const json_t *profile) {
    const json_t *names = json_object_get(template, "from");
    if (json_is_array(names)) {
        const json_t *found = profile;
        for (size_t i = 0; i < json_array_size(names); i++)
            found = json_object_get(found, json_string_value(json_array_get(names, i)));
        return json_deep_copy(found ? found : json_object_get(template, "or"));
    }
    if (!json_is_object(template))
        return json_deep_copy(template);
    json_t *filled = json_object();
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)template, name, member) {
        json_t *value = fill_template(member, profile);
        if (value)
            json_object_set_new(filled, name, value);
    }
    return filled;
}

// What stands in the file where the template puts this member of the profile, or NULL.
static const char *find_token(const json_t *template, const json_t *value, const char *token) {
    const char *source = json_string_value(json_array_get(json_object_get(template, "from"), 0));
    if (source)
        return strcmp(source, token) == 0 ? json_string_value(value) : NULL;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)template, name, member) {
        const char *found = find_token(member, json_object_get(value, name), token);
        if (found)
            return found;
    }
    return NULL;
}

static bool holds_placeholders(const Credentials *file) {
    const char *refresh = find_token(file->rules.contents, file->object, "refresh_token");
    return refresh && strcmp(refresh, file->rules.refresh_placeholder) == 0;
}

// Claude Code empties both tokens when a refresh is refused.
static bool is_blanked(const Credentials *file) {
    const char *access = find_token(file->rules.contents, file->object, "access_token");
    const char *refresh = find_token(file->rules.contents, file->object, "refresh_token");
    return access && refresh && !access[0] && !refresh[0];
}

// Whether writing the placeholders could destroy a credential of the project's own.
static bool holds_own_login(const Credentials *file) {
    if (!file->object)
        return true;
    if (holds_placeholders(file) || is_blanked(file))
        return false;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach((json_t *)file->rules.contents, name, unused) {
        const json_t *member = json_object_get(file->object, name);
        if (member && !json_is_null(member))
            return true;
    }
    return false;
}

static char *name_copy(const Credentials *file, unsigned number) {
    return string_format("%s.before-login.%u", file->path, number);
}

static unsigned count_copies(const Credentials *file) {
    for (unsigned count = 0;; count++) {
        AUTO_FREE char *copy = name_copy(file, count + 1);
        if (access(copy, F_OK) != 0)
            return count;
    }
}

// A second name for the file, which keeps its bytes when the first is replaced.
static bool keep_own_login(const Credentials *file, Error *error) {
    AUTO_FREE char *copy = name_copy(file, count_copies(file) + 1);
    if (linkat(AT_FDCWD, file->path, AT_FDCWD, copy, AT_SYMLINK_FOLLOW) != 0)
        return error_errno(error, "cannot keep the project's own login as %s, so it stays in place of yours", copy);
    AUTO_FREE char *notice = string_format(
        "your stored login takes the place of this project's own, which is kept as "
        "%s and comes back after `sandvault logout`; until then the agent has no login in `shell` or `run`",
        copy);
    enter_print(notice);
    return true;
}

// Whether `value` has all that `wanted` has. The agent adds members of its own, such as the name of the plan.
static bool includes(const json_t *value, const json_t *wanted) {
    if (!json_is_object(wanted))
        return json_equal(value, wanted);
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)wanted, name, member) {
        if (!includes(json_object_get(value, name), member))
            return false;
    }
    return true;
}

// The file's other members stay, such as the tokens of MCP servers.
static bool put_placeholders(const Credentials *file, const json_t *profile, Error *error) {
    AUTO_JSON *wanted = fill_template(file->rules.contents, profile);
    if (includes(file->object, wanted))
        return true;
    if (holds_own_login(file) && !keep_own_login(file, error))
        return false;
    AUTO_JSON *after = file->object ? json_deep_copy(file->object) : json_object();
    json_object_update(after, wanted);
    return settings_write(file->path, after, error);
}

// Gives each member that the template names the value that it has in `own`, which may be NULL.
static bool put_back(const Credentials *file, const json_t *own, Error *error) {
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach((json_t *)file->rules.contents, name, unused) {
        json_object_del(file->object, name);
        if (json_object_get(own, name))
            json_object_set(file->object, name, json_object_get(own, name));
    }
    if (json_object_size(file->object) > 0)
        return settings_write(file->path, file->object, error);
    if (unlink(file->path) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", file->path);
    return true;
}

// A copy that cannot be read stays where it is.
static bool remove_placeholders(const Credentials *file, Error *error) {
    if (holds_own_login(file))
        return true;
    unsigned count = count_copies(file);
    AUTO_FREE char *copy = name_copy(file, count);
    AUTO_JSON *own = count > 0 ? settings_read_json(copy, &(Error){0}) : NULL;
    if (!own && !holds_placeholders(file))
        return true;
    if (!put_back(file, own, error))
        return false;
    if (own && unlink(copy) != 0)
        return error_errno(error, "cannot remove %s", copy);
    return true;
}

// `profile` is NULL if no login is stored.
static bool update_file(Credentials *file, const json_t *profile, Error *error) {
    AUTO_FREE char *folder = string_copy(file->path);
    path_go_up(folder);
    if (profile)
        seed_make_parents(file->path);
    // Sessions that share the home may start together.
    AUTO_CLOSE int lock = lock_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
    if (lock < 0)
        return !profile;
    file->object = settings_read_json(file->path, &(Error){0});
    if (profile)
        return put_placeholders(file, profile, error);
    return remove_placeholders(file, error);
}

static void update(const json_t *login, const json_t *profile) {
    AUTO(credentials_free) Credentials file = {0};
    Error error = {0};
    if (!login_rules_read(login, &file.rules, &error)) {
        enter_print(error.message);
        return;
    }
    file.path = settings_path(file.rules.file);
    if (!update_file(&file, profile, &error))
        enter_print(error.message);
}

void credentials_apply(const json_t *login) {
    // This session goes without the login, but another in the same home may be using the placeholders.
    if (getenv(AGENT_LOGIN_UNUSED_VARIABLE))
        return;
    const char *variable = getenv(AGENT_LOGIN_VARIABLE);
    AUTO_JSON *profile = variable ? json_loads(variable, 0, NULL) : NULL;
    unsetenv(AGENT_LOGIN_VARIABLE);
    update(login, profile);
}

void credentials_restore(const json_t *login) {
    update(login, NULL);
}
