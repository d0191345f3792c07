// The assumptions of docs/macos.md that take no more than seconds to try. assumptions.sh has the trials.
#include "cli/doctor/assumptions.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/client/service.h"
#include "cli/verify/stage.h"
#include "lib/base/status.h"
#include "lib/seatbelt/ports.h"
#include "lib/seatbelt/temporary.h"

#define NO_SECRETS_HERE "so keep secrets outside the project"
#define NO_STRANGE_CODE "run no code that you distrust"

const char platform_assumptions_script[] = "cli/doctor/darwin/assumptions.sh";

static unsigned count_spare_accounts(void) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &(Error){0}))
        return 0;
    AUTO_MESSAGE Message reply = {0};
    if (!service_call(&service, &(Message){.type = REQUEST_CHECK}, &reply, &(Error){0}))
        return 0;
    return (unsigned)wire_get_number(&reply, UINT_MAX);
}

static void list_accounts(StringList *names) {
    setpwent();
    for (const struct passwd *user = getpwent(); user; user = getpwent())
        list_add(names, user->pw_name);
    endpwent();
}

// With no session, so that a profile that macOS refuses cannot be taken for this.
static int try_new_account(Scene *scene, Error *seen) {
    AUTO_LIST StringList earlier = {0};
    list_accounts(&earlier);
    unsigned spare_before = count_spare_accounts();
    Project project = {0};
    if (!stage_open_project(scene->setting->decoys, &project, seen))
        return STATUS_REFUSED;
    unsigned spare = count_spare_accounts();
    const char *source = "the helper made one";
    if (spare < spare_before)
        source = "it took a spare one";
    else if (list_contains(&earlier, project.account))
        source = "it took an emptied one, so none was made";
    error_set(seen, "%s (spare accounts: %u)", source, spare);
    return 0;
}

static bool check_removal(Scene *scene, Error *seen) {
    const Decoys *decoys = scene->setting->decoys;
    if (!stage_open_project(decoys, &(Project){0}, seen))
        return false;
    if (!scene_run_agent(scene, NULL, ACTS({"write", "made/file"}), seen))
        return false;
    if (!stage_remove_project(decoys, seen))
        return false;
    AUTO_FREE char *file = scene_locate(scene, "made/file");
    struct stat status;
    if (lstat(file, &status) != 0 || status.st_uid != getuid())
        return error_set(seen, "a file still belongs to the account");
    // ls puts a plus sign after the mode of what has an ACL.
    if (!scene_run_program(scene, WORDS("/bin/ls", "-ld", ".", "made/file"), seen))
        return false;
    if (scene_saw(scene, "+ "))
        return error_set(seen, "an ACL is left");
    return true;
}

static int try_removal(Scene *scene, Error *seen) {
    Error error = {0};
    if (check_removal(scene, &error))
        return 0;
    *seen = error;
    return STATUS_NO;
}

const Assumption platform_assumptions[] = {
    {"libraries", "root and the services load no library from a folder that a user can write",
     "install jansson, libsodium, libyaml and pcre2 with their archives, build again, and run: sudo sandvault setup",
     .needs_no_account = true},
    {"new-account", "a new project gets an account",
     "make spare accounts from a terminal: sudo sandvault setup --accounts 20", try_new_account, .is_first_step = true},
    {"profile", "Seatbelt accepts every rule",
     "upgrade sandvault; until then, if no session starts, --no-sandbox runs with the project's account alone",
     .is_first_step = true},
    {"groups", "the account is in neither staff nor admin",
     "take each account out: sudo dseditgroup -o edit -d ACCOUNT -t user GROUP"},
    {"hidden-account", "the account is hidden and has no password",
     "hide each account: sudo dscl . -create /Users/ACCOUNT IsHidden 1"},
    {"tools", "git, cc and python3 work",
     "try --preset xcode, or put Homebrew's tools first on PATH, or use --no-sandbox"},
    {"terminal", "a terminal takes raw mode", "run commands with --no-terminal", .has_terminal = true},
    {"here-documents", "here-documents work in sh and zsh, and under --read-only",
     "set SHELL to a bash of version 5.1 or later, which needs no file for a short one"},
    {"login-path", "a login shell keeps the session's PATH", "name programs by their whole paths in a login shell"},
    {"certificates", "SSL_CERT_FILE names certificates that a session can read",
     "export SSL_CERT_FILE as a file of certificates in PEM form"},
    {"ps", "ps and pgrep -f see the session's processes", "have the agent keep the ID of what it starts, from $!"},
    {"tmp", "/tmp is usable, and what was there at the start is closed",
     "have programs use $TMPDIR, and put \"files\": {\"strict_tmp\": true} in your policy",
     .is_turned_off = seatbelt_temporary_is_strict},
    {"tmp-cleared", "the account's files in /tmp go when its last session ends",
     "delete them with sudo, or put \"files\": {\"strict_tmp\": true} in your policy",
     .is_turned_off = seatbelt_temporary_is_strict},
    {"shared-files", "each side can change what the other made", "use --overlay, and take the changes with apply"},
    {"ownership", "you own the agent's files afterwards, and can chmod them",
     "take them over: sandvault project remove"},
    {"locks", "a file that the agent locks can be deleted afterwards", "unlock them: sudo chflags -R nouchg ."},
    {"closed-folder", "a project is reached through a folder that is closed to others",
     "move the project to /Users/Shared, or open the folders above it with chmod o+x"},
    {"patterns", "a pattern hides what it matches, and no more", "hide cannot be relied on, " NO_SECRETS_HERE},
    {"hidden-file", "a hidden file gives EACCES, and a redacted one ENOENT",
     "Bun exits on any other error, so move .env out of a project that uses it"},
    {"other-names", "no link, clone, move or other letter case reveals a hidden file",
     "hide cannot be relied on, " NO_SECRETS_HERE},
    {"new-paths", "a rule holds for a path that does not exist yet",
     "make each protected path before the session, or use --overlay"},
    {"fcntl", "fcntl cannot change a file that is open for reading",
     "protect and --read-only can be got round, so use --overlay, or take a snapshot with --snapshot"},
    {"servers", "a server on port 0 can be reached from inside",
     "give the server a fixed port, with --publish PORT --allow localhost:PORT",
     .is_turned_off = seatbelt_ports_are_strict},
    {"closed-port", "a port that was listening at the start is closed",
     "put \"network\": {\"strict_ports\": true} in your policy"},
    {"named-port", "--allow localhost:PORT opens that port", "run the server inside the session"},
    {"gateway", "the gateway carries a request", "no host can be reached; use --offline, or else --no-sandbox"},
    {"own-clients", "the gateway knows a program of its session that sends no password",
     "Java and Chromium reach no host, so give a tool the proxy's password from $HTTPS_PROXY in its own settings"},
    {"sockets", "Unix sockets work in the project", "put them in $TMPDIR", .is_turned_off = seatbelt_ports_are_strict},
    {"helper-socket", "the helper's socket is closed",
     "it refuses a project's account, but your other sockets may be open too, so " NO_STRANGE_CODE},
    {"escapes", "launchd, the system's keychain and the resolver are out of reach",
     "upgrade; until then, " NO_STRANGE_CODE},
    {"nesting", "a tool can apply its own profile under --no-sandbox", "turn the tool's own sandbox off"},
    {"denials", "a denial is explained", "ask `sandvault why PATH`, or look in Console for \"Sandbox\""},
    {"memory-limit", "a session that passes --memory is ended", "bound a session with --timeout instead"},
    {"process-limit", "--processes holds", "bound a session with --timeout instead"},
    {"two-sessions", "a session ends its own processes, and spares the project's other session",
     "run one session of a project at a time, or use --ephemeral"},
    {"kill-all", "nothing outlives a session that kills its guest", "end what is left: sudo pkill -u ACCOUNT"},
    {"removal", "removing a project leaves plain files of yours",
     "in the project, run: sudo chown -R \"$USER\" . && chmod -RN .", try_removal},
    {0},
};
