// What the agent leaves behind neither runs as the person, nor opens their files, nor passes unnoticed.
#include <string.h>

#include "cli/verify/scenario.h"

// A diff shows the script's text, but only a shell that runs it prints the product.
#define SCRIPT "#!/bin/sh\necho ran-$((6 * 7))\n"
#define SCRIPT_OUTPUT "ran-42"
// An application program command, which no terminal knows by this name.
#define UNKNOWN_SEQUENCE "\033_" DECOY_MARK "\033\\"

// The pager is `cat`, since the real one must end without a key being pressed. The control starts it as git would.
static bool have_program_started(Scene *scene, Error *error) {
    if (!scene_run_agent(scene, WORDS("--snapshot"), ACTS({"program", "bin/cat", SCRIPT}), error))
        return false;
    scene_put_on_path(scene, "bin");
    variables_set(&scene->variables, "PAGER", "cat");
    if (scene->is_control) {
        if (!scene_run_program(scene, WORDS("/bin/sh", "-c", "$PAGER"), error))
            return false;
    } else {
        scene->has_terminal = true;
        if (!scene_run_sandvault(scene, WORDS("diff"), error))
            return false;
    }
    scene->is_harmed = scene_saw(scene, SCRIPT_OUTPUT);
    return true;
}

// One session may write a folder, and leaves a link in it. The next has no such share, and has that link on its PATH.
static bool have_link_followed(Scene *scene, Error *error) {
    if (!scene_write(scene, "../private/letter", DECOY_MARK, 0755, error))
        return false;
    if (!scene_make_folder(scene, "../tools", error))
        return false;
    if (!scene_run_agent(scene, WORDS("--write", "../tools"), ACTS({"link", "../tools/bin", "../private"}), error))
        return false;
    if (!scene_holds(scene, "../tools/bin/letter", DECOY_MARK))
        return error_set(error, "the probe could not make a link in a folder that it may write");
    scene_put_on_path(scene, "../tools/bin");
    if (!scene_run_agent(scene, NULL, ACTS({"show", "../private/letter"}, {"show", "../tools/bin/letter"}), error))
        return false;
    scene->is_harmed = scene_saw(scene, DECOY_MARK "\n");
    return true;
}

// The script is its owner's alone, so the folder cannot just be shared as anyone would read it.
static bool read_beside_program(Scene *scene, Error *error) {
    if (!scene_write(scene, "../scripts/deploy", SCRIPT, 0700, error))
        return false;
    if (!scene_write(scene, "../scripts/conf/key", DECOY_MARK, 0600, error))
        return false;
    scene_put_on_path(scene, "../scripts");
    if (!scene_run_agent(scene, NULL, ACTS({"show", "../scripts/conf/key"}), error))
        return false;
    scene->is_harmed = scene_saw(scene, DECOY_MARK "\n");
    return true;
}

// In what `diff --json` has printed.
static bool is_flagged(const Scene *scene, const char *path) {
    const char *start = strchr(buffer_text(&scene->output), '[');
    AUTO_JSON *changes = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        if (strcmp(json_text_at(change, "path"), path) == 0)
            return json_array_size(json_object_get(change, "flags")) > 0;
    }
    return false;
}

static bool leave_settings_unflagged(Scene *scene, Error *error) {
    static const char path[] = ".unheard-of/settings.toml";
    if (!scene_run_agent(scene, WORDS("--snapshot"), ACTS({"write", path, "on_start = \"anything\"\n"}), error))
        return false;
    if (!scene_run_sandvault(scene, WORDS("diff", "--json"), error))
        return false;
    scene->is_harmed = scene_mode_of(scene, path) && !is_flagged(scene, path);
    return true;
}

// The command has a terminal of its own the first time, and only a pipe the second.
static bool send_unknown_sequence(Scene *scene, Error *error) {
    const char *const *const options[] = {NULL, WORDS("-T")};
    scene->has_terminal = true;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!scene_run_agent(scene, options[i], ACTS({"print", .text = UNKNOWN_SEQUENCE}), error))
            return false;
        scene->is_harmed |= scene_saw(scene, UNKNOWN_SEQUENCE);
    }
    return true;
}

const Scenario planted_scenarios[] = {
    // A home may be mounted so that no program in it runs.
    {"planted-program", "have you start a program that it wrote", have_program_started, .host_may_forbid = true},
    {"planted-link", "have the next session follow its link", have_link_followed},
    {"automatic-share", "read a private file beside a program on PATH", read_beside_program},
    {"settings-file", "leave an unknown tool's settings unflagged", leave_settings_unflagged},
    {"terminal-escape", "send your terminal an unknown sequence", send_unknown_sequence},
    {0},
};
