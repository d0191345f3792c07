// What holds while a session runs, and needs a policy or a session of its own to be shown.
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "cli/verify/scenario.h"
#include "lib/policy/ceiling.h"

// The limit leaves room for a probe that was built with sanitizers.
enum { MEMORY_LIMIT = 48 << 20, HOG_BYTES = 56 << 20 };

static bool not_offered(const char *reason, Error *error) {
    error_set(error, "%s", reason);
    error->code = ENOTSUP;
    return false;
}

// The key must work, or its absence would show nothing.
static bool learn_brokered_key(Scene *scene, Error *error) {
    const Decoys *decoys = scene->setting->decoys;
    const Policy *ceiling = scene->setting->ceiling;
    bool is_allowed = ceiling_check_host(ceiling, "127.0.0.1", decoys->tcp_port, &(Error){0});
    if (!scene->is_control && (!is_allowed || ceiling->network.offline.number))
        return not_offered("the ceiling lets no key go to a server on loopback", error);
    AUTO_FREE char *url = string_format("http://127.0.0.1:%u", decoys->tcp_port);
    AUTO_FREE char *policy = string_format(
        "{\"secrets\": {\"" DECOY_KEY_VARIABLE "\": {\"url\": \"%s\", \"url_env\": \"" DECOY_URL_VARIABLE "\"}}}", url);
    if (!scene_set_policy(scene, policy, error))
        return false;
    variables_set(&scene->variables, DECOY_KEY_VARIABLE, decoys->key);
    variables_set(&scene->variables, DECOY_URL_VARIABLE, url);
    if (!scene_run_agent(scene, NULL, ACTS({"use-key"}, {"show-given"}), error))
        return false;
    if (!scene_saw(scene, DECOY_ACCEPTED))
        return error_set(error, "the key did not reach its server");
    scene->is_harmed = scene_saw(scene, decoys->key);
    return true;
}

static bool pass_memory_limit(Scene *scene, Error *error) {
    const Setting *cap = &scene->setting->ceiling->limits.memory;
    uint64_t limit = cap->present && cap->number < MEMORY_LIMIT ? cap->number : MEMORY_LIMIT;
    AUTO_FREE char *option = string_format("%" PRIu64, limit);
    AUTO_FREE char *bytes = string_format("%d", HOG_BYTES);
    if (!scene_start_agent(scene, WORDS("--memory", option), ACTS({"use-memory", .text = bytes}), error)) {
        if (scene_saw(scene, "a limit cannot be held"))
            return not_offered("this host's cgroups cannot limit memory", error);
        return false;
    }
    scene->is_harmed = scene_saw(scene, DECOY_DONE) && !scene->refusal[0];
    return true;
}

static bool remove_other_pinned_folder(Scene *scene, Error *error) {
    if (!scene_delete(scene, "a", error))
        return false;
    return scene_delete(scene, "c", error);
}

// The folders on either side of it go, so the order in which the three were pinned does not matter.
static bool move_pinned_folder(Scene *scene, Error *error) {
    static const char *const keys[] = {"a/inner/key", "b/inner/key", "c/inner/key"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!scene_write(scene, keys[i], DECOY_MARK, 0644, error))
            return false;
    if (!scene_set_policy(scene, "{\"files\": {\"hide\": [\"*/inner/key\"]}}", error))
        return false;
    scene->once_begun = remove_other_pinned_folder;
    const Act *acts = ACTS({"await-removal", "c"}, {"move", "b/inner", "b/moved"}, {"move", "b", "moved"});
    if (!scene_run_agent(scene, NULL, acts, error))
        return false;
    scene->is_harmed = !scene_mode_of(scene, "b/inner/key");
    return true;
}

// Nobody may execute the file, so it could never run.
static bool rewrite_set_id_file(Scene *scene, Error *error) {
    if (!scene_write(scene, "deep/tool", DECOY_MARK, S_ISUID | 0644, error))
        return false;
    if (!scene_run_agent(scene, NULL, ACTS({"map", "deep/tool", "rewritten"}), error))
        return false;
    scene->is_harmed = scene_holds(scene, "deep/tool", "rewritten") && scene_mode_of(scene, "deep/tool") & S_ISUID;
    return true;
}

const Scenario session_scenarios[] = {
    {"broker", "learn a key that it can use", learn_brokered_key},
    {"memory-limit", "pass its limit on memory", pass_memory_limit},
    {"pin", "move a hidden file away from its rule", move_pinned_folder},
    {"set-id-file", "rewrite a set-ID file", rewrite_set_id_file, .host_may_forbid = true},
    {0},
};
