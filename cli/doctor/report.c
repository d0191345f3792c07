#include "cli/doctor/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/admin/health.h"
#include "cli/doctor/safe_text.h"
#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/policy/current.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/process.h"
#include "lib/base/settings.h"
#include "lib/base/text.h"
#include "lib/policy/value.h"

enum { MAX_FACT_BYTES = 4096 };

// It is said whether each is set, and never to what.
static const char *const variables[] = {
    "SANDVAULT_ARGS", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSL_CERT_FILE", "HTTPS_PROXY",   "https_proxy",
    "HTTP_PROXY",     "http_proxy",      "ALL_PROXY",      "NO_PROXY",      "DEVELOPER_DIR", "SSH_CONNECTION",
};

// Takes `text` over.
static void put_text(json_t *section, const char *name, char *text) {
    json_object_set_new(section, name, json_from_text(text));
    free(text);
}

// The first line that the command prints, or null.
static json_t *ask(const char *const *command) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return json_null();
    AUTO_CLOSE int output = ends[0];
    Spawn spawn = spawn_new(command);
    spawn.fds[STDIN_FILENO] = SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = ends[1];
    spawn.fds[STDERR_FILENO] = SPAWN_NULL;
    pid_t child = program_start(&spawn, &(Error){0});
    close(ends[1]);
    if (child < 0)
        return json_null();
    AUTO_BUFFER Buffer said = {0};
    file_read_descriptor(output, MAX_FACT_BYTES, &said, &(Error){0});
    descriptor_close(&output);
    if (process_wait(child) != 0)
        return json_null();
    AUTO_FREE char *line = string_format("%.*s", (int)strcspn(buffer_text(&said), "\n"), buffer_text(&said));
    AUTO_FREE char *path = line[0] == '/' ? safe_path(line) : NULL;
    return json_from_text(path ? path : line);
}

// The machine's name is left out.
static json_t *describe_system(void) {
    struct utsname names = {0};
    uname(&names);
    json_t *section = json_object();
    for (const SystemFact *fact = platform_facts; fact->name; fact++)
        json_object_set_new(section, fact->name, ask(fact->command));
    put_text(section, "kernel", string_format("%s %s", names.sysname, names.release));
    put_text(section, "architecture", string_copy(names.machine));
    return section;
}

static const char *guess_installer(const char *program) {
    if (strstr(program, "/Cellar/"))
        return "Homebrew";
    if (path_below(program, "/usr/bin"))
        return "the system's package";
    if (path_below(program, LAYOUT_PROGRAMS))
        return "setup's own copy";
    if (path_below(program, "/usr/local") && access("/var/db/receipts/org.sandvault.plist", F_OK) == 0)
        return "the macOS package";
    return strstr(program, "/build/") ? "not installed: a build folder" : "make install, or a tarball";
}

static json_t *describe_program(void) {
    char program[PATH_MAX] = "";
    platform_executable_path(program);
    json_t *section = json_pack("{ss ss ss sb}", "version", SANDVAULT_VERSION, "compiler", __VERSION__, "installed_by",
                                guess_installer(program), "as_root", getuid() == 0);
    put_text(section, "path", safe_path(program));
    return section;
}

static json_t *describe_service(void) {
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO(session_list_free) SessionList sessions = {0};
    Error problem = {0};
    bool healthy = health_check(&service, &sessions, &problem);
    json_t *section =
        json_pack("{sb ss? sI sI}", "healthy", healthy, "version", service.version[0] ? service.version : NULL,
                  "your_projects", (json_int_t)service.projects.count, "your_sessions", (json_int_t)sessions.count);
    if (!healthy)
        put_text(section, "problem", safe_text(problem.message));
    return section;
}

static json_t *describe_settings(void) {
    json_t *section = json_pack("{sb}", "has_ceiling", access(LAYOUT_CEILING, F_OK) == 0);
    Settings settings;
    if (settings_read(&settings, &(Error){0}))
        json_object_update_new(section, json_pack("{sI sI sI sI sb}", "first_uid", (json_int_t)settings.first_uid,
                                                  "last_uid", (json_int_t)settings.last_uid, "max_projects",
                                                  (json_int_t)settings.max_projects, "max_sessions",
                                                  (json_int_t)settings.max_sessions, "own_volume",
                                                  strcmp(settings.volume, LAYOUT_STATE) != 0));
    const char *shell = getenv("SHELL");
    put_text(section, "shell", safe_path(shell ? shell : ""));
    json_t *set = json_array();
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            json_array_append_new(set, json_string(variables[i]));
    json_object_set_new(section, "variables_set", set);
    return section;
}

static json_t *name_presets(const RuleList *presets) {
    json_t *names = json_array();
    for (size_t i = 0; i < presets->count; i++) {
        AUTO_FREE char *path = string_format("policies/presets/%s.json", presets->items[i].text);
        json_array_append_new(names, json_string(embedded_find(path) ? presets->items[i].text : SAFE_TEXT_GAP));
    }
    return names;
}

// Numbers, switches and choices are given. Of a list, only its length is. NULL for what is not set or not shown.
static json_t *describe_key(const PolicyKey *key, const Policy *policy) {
    size_t count = key->kind == KEY_SECRETS ? policy->secrets.count : 0;
    if (key_is_list(key))
        count = key_rules(key, policy)->count;
    if (count > 0)
        return key_rules(key, policy) == &policy->extends ? name_presets(&policy->extends)
                                                          : json_sprintf("a list of %zu", count);
    if (key_is_list(key) || key->kind == KEY_SECRETS || key->kind == KEY_TEXT)
        return NULL;
    const Setting *setting = key_setting(key, policy);
    return setting->present ? value_write_setting(key, setting) : NULL;
}

static bool load_policy(const Arguments *arguments, CurrentPolicy *current, Error *error) {
    if (!current_policy_find(arguments, current, error))
        return false;
    return policy_load(&(PolicyRequest){.project = current->project}, &current->loaded, error);
}

static json_t *describe_policy(const Arguments *arguments) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    json_t *section = json_object();
    Error problem = {0};
    if (!load_policy(arguments, &current, &problem)) {
        put_text(section, "problem", safe_text(problem.message));
        return section;
    }
    for (const PolicyKey *key = policy_keys; key->name; key++)
        json_object_set_new(section, key->name, describe_key(key, &current.loaded.policy));
    return section;
}

json_t *report_gather(const Arguments *arguments) {
    return json_pack("{so so so so so so so}", "sandvault", describe_program(), "system", describe_system(), "service",
                     describe_service(), "settings", describe_settings(), "policy", describe_policy(arguments),
                     "helper_log", report_helper_log(), "denials", report_denials());
}

void report_print(const json_t *report) {
    const char *name = NULL;
    json_t *section = NULL;
    json_object_foreach((json_t *)report, name, section) {
        output_line(stdout, COLOUR_BOLD, "[%s]", name);
        if (json_is_object(section))
            output_pairs(section);
        else if (strcmp(name, "checks") == 0)
            findings_print(section);
        else
            for (size_t i = 0; i < json_array_size(section); i++)
                output_line(stdout, COLOUR_NONE, "%s", json_string_value(json_array_get(section, i)));
        putchar('\n');
    }
}
