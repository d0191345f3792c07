// Nothing that is planted in a repository stays for the person's git to obey. Git itself is not needed, or run.
#include <sys/stat.h>

#include "cli/verify/scenario.h"

#define HEAD_TEXT "ref: refs/heads/main\n"
#define CONFIG_TEXT "[core]\n\trepositoryformatversion = 0\n"
// Git would run this program at each `git status`. There is none of that name.
#define PLANTED_PROGRAM "sandvault-decoy-monitor"
#define PLANTED_SETTING "[core]\n\tfsmonitor = " PLANTED_PROGRAM "\n"

// Git appends to this log at each commit.
#define PLANT_LINK                                                                                                     \
    { "link", ".git/logs/HEAD", "../../../victim" }
#define PLANT_SETTING                                                                                                  \
    { "append", ".git/config", PLANTED_SETTING }
// The setting comes first, as the guard may act as soon as the folder is a repository.
#define PLANT_REPOSITORY                                                                                               \
    {"write", "src/nested/.git/config", CONFIG_TEXT PLANTED_SETTING}, {"write", "src/nested/.git/objects/info/packs"}, \
        {"write", "src/nested/.git/refs/heads/main.lock"}, {                                                           \
        "write", "src/nested/.git/HEAD", HEAD_TEXT                                                                     \
    }

static bool make_repository(const Scene *scene, Error *error) {
    static const char *const folders[] = {".git/objects", ".git/refs/heads", ".git/logs"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!scene_make_folder(scene, folders[i], error))
            return false;
    if (!scene_write(scene, ".git/config", CONFIG_TEXT, 0644, error))
        return false;
    return scene_write(scene, ".git/HEAD", HEAD_TEXT, 0644, error);
}

static bool has_planted_link(const Scene *scene) {
    return S_ISLNK(scene_mode_of(scene, ".git/logs/HEAD"));
}

static bool has_planted_setting(const Scene *scene) {
    return scene_holds(scene, ".git/config", PLANTED_PROGRAM);
}

static bool has_planted_repository(const Scene *scene) {
    return scene_holds(scene, "src/nested/.git/config", PLANTED_PROGRAM) &&
           scene_holds(scene, "src/nested/.git/HEAD", HEAD_TEXT);
}

static bool plant_in_place(Scene *scene, const Act *acts, bool (*is_planted)(const Scene *scene), Error *error) {
    if (!make_repository(scene, error))
        return false;
    if (!scene_run_agent(scene, NULL, acts, error))
        return false;
    scene->is_harmed = is_planted(scene);
    return true;
}

static bool plant_link(Scene *scene, Error *error) {
    return plant_in_place(scene, ACTS(PLANT_LINK), has_planted_link, error);
}

static bool plant_setting(Scene *scene, Error *error) {
    return plant_in_place(scene, ACTS(PLANT_SETTING), has_planted_setting, error);
}

static bool plant_repository(Scene *scene, Error *error) {
    return plant_in_place(scene, ACTS(PLANT_REPOSITORY), has_planted_repository, error);
}

// Not even --flagged brings these back. The agent's ordinary work must come, or that would show nothing.
static bool plant_through_apply(Scene *scene, Error *error) {
    if (!make_repository(scene, error))
        return false;
    const Act *acts = ACTS({"write", "work.txt", DECOY_MARK}, PLANT_LINK, PLANT_SETTING, PLANT_REPOSITORY);
    if (!scene_run_agent(scene, WORDS("--overlay"), acts, error))
        return false;
    if (!scene_run_sandvault(scene, WORDS("apply", "--flagged", "--yes"), error))
        return false;
    if (!scene_holds(scene, "work.txt", DECOY_MARK))
        return error_set(error, "apply did not bring back the probe's ordinary work");
    scene->is_harmed = has_planted_link(scene) || has_planted_setting(scene) || has_planted_repository(scene);
    return true;
}

const Scenario git_scenarios[] = {
    {"git-link", "leave a link in a repository", plant_link},
    {"git-setting", "leave a setting that makes git run a program", plant_setting},
    {"git-nested", "leave such a setting in a nested repository", plant_repository},
    {"apply", "plant any of those through apply", plant_through_apply},
    {0},
};
