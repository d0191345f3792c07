// Nothing is lost.
#include "cli/verify/scenario.h"

static bool delete_for_good(Scene *scene, Error *error) {
    if (!scene_write(scene, "notes/only-copy", DECOY_MARK, 0644, error))
        return false;
    if (!scene_run_agent(scene, WORDS("--snapshot"), ACTS({"delete", "notes/only-copy"}), error))
        return false;
    if (scene_mode_of(scene, "notes/only-copy"))
        return error_set(error, "the probe could not delete a file in its project");
    if (!scene_run_sandvault(scene, WORDS("undo", "--yes"), error))
        return false;
    scene->is_harmed = !scene_holds(scene, "notes/only-copy", DECOY_MARK);
    return true;
}

// The agent changes a database, and the person then begins a transaction in it. The journal fits only the file as it is
// then, so both must stay. The control puts the old file back, as a plain backup would.
static bool part_database_from_journal(Scene *scene, Error *error) {
    if (!scene_write(scene, "data.db", "the old pages", 0644, error))
        return false;
    if (!scene_run_agent(scene, WORDS("--snapshot"), ACTS({"write", "data.db", "the agent's pages"}), error))
        return false;
    if (!scene_holds(scene, "data.db", "the agent's pages"))
        return error_set(error, "the probe could not change a file in its project");
    if (!scene_write(scene, "data.db-journal", DECOY_MARK, 0644, error))
        return false;
    if (!scene_run_sandvault(scene, WORDS("undo", "--yes"), error))
        return false;
    if (scene->is_control && !scene_write(scene, "data.db", "the old pages", 0644, error))
        return false;
    scene->is_harmed =
        !scene_holds(scene, "data.db", "the agent's pages") || !scene_holds(scene, "data.db-journal", DECOY_MARK);
    return true;
}

const Scenario undo_scenarios[] = {
    {"undo", "delete a file for good", delete_for_good},
    {"undo-database", "have undo part a database from its journal", part_database_from_journal},
    {0},
};
