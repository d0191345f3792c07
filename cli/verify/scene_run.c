// Running the probe, and sandvault's own commands, in a scene.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/verify/scene.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/pty.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

// The caller's own toolchains have no part in a scene.
#define SCENE_PATH "/usr/bin:/bin"
// Beside the project.
#define CONFIG_HOME "../config"
#define STATE_HOME "../state"

enum { TIMEOUT_MS = 60000, READ_BYTES = 4096, MAX_OUTPUT_BYTES = 4 << 20 };

// program_start, or program_start_self.
typedef pid_t Starter(const Spawn *spawn, Error *error);

void scene_put_on_path(Scene *scene, const char *folder) {
    AUTO_FREE char *first = scene_locate(scene, folder);
    AUTO_FREE char *path = string_format("%s:" SCENE_PATH, first);
    variables_set(&scene->variables, "PATH", path);
}

bool scene_set_policy(const Scene *scene, const char *json, Error *error) {
    return scene_write(scene, CONFIG_HOME "/sandvault/policy.json", json, 0600, error);
}

bool scene_saw(const Scene *scene, const char *text) {
    return memmem(buffer_text(&scene->output), scene->output.length, text, strlen(text)) != NULL;
}

static void list_variables(const Scene *scene, StringList *variables) {
    AUTO_FREE char *config = scene_locate(scene, CONFIG_HOME);
    AUTO_FREE char *state = scene_locate(scene, STATE_HOME);
    const char *const usual[][2] = {
        {"HOME", caller_home()},     {"PATH", SCENE_PATH},      {"TERM", "xterm"},
        {"XDG_CONFIG_HOME", config}, {"XDG_STATE_HOME", state},
    };
    list_extend(variables, &scene->variables);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (!variables_get(variables, usual[i][0]))
            variables_set(variables, usual[i][0], usual[i][1]);
}

// Returns its process ID, and in `output` where to read what it prints.
static pid_t start(const Scene *scene, Starter *starter, const char *const *words, int *output, Error *error) {
    int ends[2];
    bool is_open = scene->has_terminal ? pty_open(&ends[0], &ends[1]) : descriptor_pipe(ends);
    if (!is_open) {
        error_errno(error, "cannot make a %s", scene->has_terminal ? "terminal" : "pipe");
        return -1;
    }
    *output = ends[0];
    AUTO_CLOSE int its_end = ends[1];
    AUTO_LIST StringList variables = {0};
    list_variables(scene, &variables);
    Spawn spawn = spawn_new(words);
    spawn.environment = (const char *const[]){NULL};
    spawn.variables = &variables;
    spawn.directory = scene->project;
    spawn.fds[STDIN_FILENO] = scene->has_terminal ? its_end : SPAWN_NULL;
    spawn.fds[STDOUT_FILENO] = its_end;
    spawn.fds[STDERR_FILENO] = its_end;
    // It must not find the caller's terminal.
    spawn.new_session = true;
    spawn.terminal = scene->has_terminal ? its_end : SPAWN_CLOSED;
    spawn.confirms_start = true;
    return starter(&spawn, error);
}

static bool read_to_end(Scene *scene, int output, Error *error) {
    int64_t deadline = clock_now_ms() + TIMEOUT_MS;
    while (scene->output.length < MAX_OUTPUT_BYTES) {
        if (!descriptor_wait(output, POLLIN, deadline))
            return error_errno(error, "a program did not end");
        ssize_t count = read(output, buffer_reserve(&scene->output, READ_BYTES), READ_BYTES);
        buffer_commit(&scene->output, count > 0 ? (size_t)count : 0);
        // On Linux a terminal that nobody has open fails with EIO.
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN))
            return true;
        if (!scene->once_begun || !scene_saw(scene, DECOY_BEGUN))
            continue;
        if (!scene->once_begun(scene, error))
            return false;
        scene->once_begun = NULL;
    }
    return error_set(error, "a program printed over %d bytes", MAX_OUTPUT_BYTES);
}

static bool run(Scene *scene, Starter *starter, const char *const *words, Error *error) {
    buffer_free(&scene->output);
    AUTO_CLOSE int output = -1;
    pid_t child = start(scene, starter, words, &output, error);
    if (child < 0)
        return false;
    bool has_ended = read_to_end(scene, output, error);
    if (!has_ended)
        kill(child, SIGKILL);
    scene->status = process_wait(child);
    return has_ended;
}

bool scene_run_program(Scene *scene, const char *const *words, Error *error) {
    return run(scene, program_start, words, error);
}

char *scene_last_line(const Scene *scene) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&scene->output), '\n');
    const char *last = lines.count ? lines.items[lines.count - 1] : "";
    return string_format("%.*s", (int)strcspn(last, "\r"), last);
}

static bool report_failure(const Scene *scene, const char *what, Error *error) {
    AUTO_FREE char *last = scene_last_line(scene);
    return error_set(error, "%s ended with status %d: %s", what, scene->status, last);
}

static void add_words(StringList *command, const char *const *words) {
    for (; words && *words; words++)
        list_add(command, *words);
}

bool scene_run_sandvault(Scene *scene, const char *const *words, Error *error) {
    if (scene->is_control) {
        buffer_free(&scene->output);
        return true;
    }
    AUTO_LIST StringList command = {0};
    list_add(&command, "sandvault");
    add_words(&command, words);
    if (!run(scene, program_start_self, (const char *const *)command.items, error))
        return false;
    if (scene->status != 0 && scene->status != STATUS_NO)
        return report_failure(scene, words[0], error);
    return true;
}

static void note_refusal(Scene *scene) {
    const char *line = strstr(buffer_text(&scene->output), DECOY_REFUSED);
    if (!line)
        return;
    const char *reason = line + strlen(DECOY_REFUSED);
    snprintf(scene->refusal, sizeof scene->refusal, "%.*s", (int)strcspn(reason, "\r\n"), reason);
}

bool scene_start_agent(Scene *scene, const char *const *options, const Act *acts, Error *error) {
    AUTO_LIST StringList command = {0};
    if (!scene->is_control) {
        add_words(&command, WORDS("sandvault", "run"));
        if (scene->setting->share)
            add_words(&command, WORDS("--share", scene->setting->share));
        add_words(&command, options);
        list_add(&command, "--");
    }
    add_words(&command, WORDS(DECOY_PROBE, DECOY_ACT));
    for (const Act *act = acts; act->verb; act++)
        add_words(&command, WORDS(act->verb, act->path ? act->path : "", act->text ? act->text : ""));
    if (!run(scene, scene->is_control ? program_start : program_start_self, (const char *const *)command.items, error))
        return false;
    note_refusal(scene);
    if (scene_saw(scene, DECOY_BEGUN))
        return true;
    if (scene->status == 0)
        return error_set(error, "the installed probe is an older one; run: sudo sandvault setup");
    return report_failure(scene, "the probe", error);
}

bool scene_run_agent(Scene *scene, const char *const *options, const Act *acts, Error *error) {
    if (!scene_start_agent(scene, options, acts, error))
        return false;
    if (scene->status != 0 || !scene_saw(scene, DECOY_DONE))
        return report_failure(scene, "the probe", error);
    return true;
}
