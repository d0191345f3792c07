// What comes first on PATH, or is set in the environment, where the programs and defaults of macOS cannot work under
// Seatbelt.
#include <unistd.h>

#include "cli/session/steps.h"
#include "cli/simulator/call.h"
#include "lib/base/embedded.h"
#include "lib/base/layout.h"
#include "lib/proto/upstream.h"

#define BROWSER "@/bin/chrome-headless-shell"

// The policy's own value wins over it.
static void set_default(Session *session, const char *name, const char *value) {
    variables_set(&session->launch.seed_files.variables, name, value);
}

// Adds one script under each of these names, up to a NULL, in the folder that is first on PATH.
static void add_wrappers(Session *session, const char *script, const char *const *names) {
    for (; *names; names++) {
        AUTO_FREE char *path = string_format("@/bin/%s", *names);
        session_seed_embedded(session, path, 0755, script);
    }
}

// Claude Code and zsh's here-documents use /tmp whatever TMPDIR says. Claude Code gets no subfolder, since it makes
// sockets there, and a socket's path has to fit in 104 bytes.
static void keep_temporary_files_inside(Session *session) {
    set_default(session, "CLAUDE_CODE_TMPDIR", SEED_FILES_ROOT_MARK "/tmp");
    set_default(session, "TMPPREFIX", SEED_FILES_ROOT_MARK "/tmp/zsh");
}

// A login shell runs path_helper, which moves the folders in /etc/paths to the front of PATH. Under an empty root it
// finds none to move. An older one ignores that variable, so a home with no profiles gets some that undo its work.
static void keep_path_in_login_shells(Session *session) {
    set_default(session, "PATH_HELPER_ROOT", "/var/empty");
    const char *path = variables_get(&session->launch.environment, "PATH");
    if (!path)
        path = variables_get(&session->launch.seed_files.variables, "PATH");
    set_default(session, "SANDVAULT_PATH", path);
    // An ephemeral home starts empty, or as a copy of its template.
    if (session->plan.ephemeral)
        return;
    session_seed_embedded(session, "~/.zprofile", 0644 | SEED_FILE_IF_MISSING, "profile.sh");
    // Of bash's three names this is the last that it tries, so it hides neither of the others.
    session_seed_embedded(session, "~/.profile", 0644 | SEED_FILE_IF_MISSING, "profile.sh");
}

// scp and sftp run /usr/bin/ssh whatever is on PATH, so each needs a wrapper of its own.
static void send_ssh_through_gateway(Session *session) {
    session_seed_embedded(session, "@/ssh_config", 0644, "ssh_config");
    add_wrappers(session, "ssh.sh", (const char *[]){"ssh", "scp", "sftp", NULL});
}

static void add_headless_browser(Session *session) {
    add_wrappers(session, "headless_shell.sh",
                 (const char *[]){"chrome-headless-shell", "chromium", "google-chrome", NULL});
    // Puppeteer, Karma and Lighthouse each take a browser's path from a variable.
    set_default(session, "PUPPETEER_EXECUTABLE_PATH", BROWSER);
    set_default(session, "CHROME_BIN", BROWSER);
    set_default(session, "CHROME_PATH", BROWSER);
    // Playwright takes none.
    session_seed_embedded(session, "@/playwright.cjs", 0644, "playwright.cjs");
    set_default(session, "NODE_OPTIONS", "--require=" SEED_FOLDER "/playwright.cjs");
}

// A session without the preset has it too, so that simctl fails with the way to turn it on.
static void add_xcrun(SeedFiles *seed_files) {
    const char *start = embedded_find(SEED_SOURCES "xcrun.sh")->text;
    AUTO_FREE char *script = string_format("%sexec " XCRUN " \"$@\"\n", start);
    seed_files_add_text(seed_files, "@/bin/xcrun", 0755, script);
}

static void add_process_tools(Session *session) {
    static const char *const links[] = {"@/bin/ps", "@/bin/pgrep", "@/bin/pkill"};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        seed_files_add_text(&session->launch.seed_files, links[i], S_IFLNK, LAYOUT_PROGRAMS "/sandvault-ps");
}

bool session_seed_stand_ins(Session *session, Error *error) {
    const Policy *policy = &session->loaded.policy;
    keep_temporary_files_inside(session);
    set_default(session, "SSL_CERT_FILE", upstream_roots_for_programs());
    keep_path_in_login_shells(session);
    session_seed_embedded(session, "@/bin/chmod", 0755, "chmod.sh");
    if (policy->simulator.number || !policy->unconfined.number)
        add_xcrun(&session->launch.seed_files);
    // With no profile, these programs work as they are.
    if (policy->unconfined.number)
        return true;
    add_process_tools(session);
    AUTO_FREE char *pre_commit = session_find_program("pre-commit");
    if (pre_commit)
        session_seed_embedded(session, "@/bin/pre-commit", 0755, "pre-commit.sh");
    send_ssh_through_gateway(session);
    if (policy_uses_preset(policy, "browser"))
        add_headless_browser(session);
    return true;
}
