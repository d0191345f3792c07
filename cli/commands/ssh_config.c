// sandvault ssh-config: prints a stanza for ~/.ssh/config whose ProxyCommand starts an SSH server in a sandbox.
#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/programs.h"
#include "cli/remote/destination.h"
#include "cli/remote/ssh_files.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/openssh.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const Option options[] = {
    {"name", 0, "NAME", "the name to give ssh; by default sandvault-PROJECT"},
    {"directory", 'C', "DIR", "land in this folder, and in its project"},
    {"host", 0, "[USER@]HOST", "a sandbox on this host, in the folder of that host's that -C names"},
    {"read-only", 0, NULL, "share the project read-only"},
    {0},
};

// These are made absolute, since ssh starts the command in whatever folder it was itself started in.
static const char *const path_options[] = {"policy", "read", "write"};

static char *choose_remote_folder(const char *host, const char *named, Error *error) {
    if (!named) {
        error_set(error, "with --host, name the folder there with -C");
        return NULL;
    }
    if (!destination_parse(host, &(Destination){0}, error))
        return NULL;
    return string_copy(named);
}

// The folder that a connection lands in.
static char *choose_folder(const Arguments *arguments, Error *error) {
    const char *named = arguments_value(arguments, "directory");
    const char *host = arguments_value(arguments, "host");
    if (host)
        return choose_remote_folder(host, named, error);
    AUTO_PLACE Place place = {0};
    if (!place_find(&(ProjectList){0}, named, &place, error))
        return NULL;
    if (!place.directory)
        return string_copy(caller_home());
    return string_copy(named ? place.directory : place.project);
}

static char *choose_name(const Arguments *arguments, const char *folder, Error *error) {
    const char *given = arguments_value(arguments, "name");
    if (given) {
        if (!destination_set_host(&(Destination){0}, given, error))
            return NULL;
        return string_copy(given);
    }
    char *name = string_format("sandvault-%.100s", path_name(folder));
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    return name;
}

static bool names_local_path(const Arguments *arguments, const char *option) {
    if (arguments_has(arguments, "host"))
        return false;
    for (size_t i = 0; i < COUNT_OF(path_options); i++)
        if (strcmp(option, path_options[i]) == 0)
            return true;
    return false;
}

// An agent's link is left in the path, where each session will see it and refuse it.
static char *resolve_for_stanza(const char *path) {
    char *real = agent_paths_resolve(path, &(Error){0});
    return real ? real : caller_make_absolute(path);
}

// The ProxyCommand: a session with this command's options, which runs the server.
static char *write_command(const Arguments *arguments, const char *folder) {
    AUTO_LIST StringList words = {0};
    // The service's copy of sandvault stays where it is when a package manager moves the other.
    bool has_service = access(LAYOUT_PROGRAMS "/sandvault", X_OK) == 0;
    AUTO_FREE char *self = has_service ? NULL : program_find_own("sandvault", &(Error){0});
    list_add(&words, self ? self : LAYOUT_PROGRAMS "/sandvault");
    // Its standard error is the terminal that ssh itself reads from, so the session must leave that alone.
    list_split(&words, "run --no-terminal -C", ' ');
    list_add(&words, folder);
    for (size_t i = 0; i < arguments->names.count; i++) {
        const char *name = arguments->names.items[i];
        const char *value = arguments->values.items[i];
        if (strcmp(name, "name") == 0 || strcmp(name, "directory") == 0)
            continue;
        list_adopt(&words, string_format("--%s", name));
        if (!command_find_option(arguments->command, name)->value)
            continue;
        if (names_local_path(arguments, name))
            list_adopt(&words, resolve_for_stanza(value));
        else
            list_add(&words, value);
    }
    list_split(&words, "-- sandvault-ssh serve", ' ');
    return text_quote_words(&words);
}

// ssh takes "%" for the start of a token.
static bool escape_for_ssh(const char *command, Buffer *line, Error *error) {
    for (const char *at = command; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return error_set(error, "ssh's configuration cannot hold a control character, as in: %.600s", command);
        if (*at == '%')
            buffer_append_text(line, "%%");
        else
            buffer_append(line, at, 1);
    }
    return true;
}

// ssh takes the first value that it finds, so these would beat those of a stanza at the end of the file.
static void warn_of_earlier_settings(const char *name, const char *command) {
    static const char *const keys[] = {"ForwardAgent", "ForwardX11", "ProxyCommand", "ProxyJump"};
    AUTO_LIST StringList settings = {0};
    if (ssh_files_check_configuration(NULL, &(Error){0}))
        openssh_settings(program_start, name, "", "", &settings);
    for (size_t i = 0; i < settings.count; i++) {
        char *value = settings.items[i];
        const char *key = strsep(&value, "=");
        if (strcmp(value, "no") == 0 || strcmp(value, command) == 0)
            continue;
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            if (strcasecmp(key, keys[k]) == 0)
                output_notice("your ssh configuration already sets %s for %s; put the stanza above that line%s",
                              keys[k], name, text_starts_with(key, "forward") ? ", or the sandbox can use it" : "");
    }
}

static bool output_is_appended(void) {
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) != 0)
        return false;
    return S_ISREG(output.st_mode) && output.st_size > 0;
}

static int ssh_config(const Arguments *arguments, Error *error) {
    // The policy is not used. A mistake in its flags is better found now than when ssh connects.
    AUTO_POLICY Policy checked = {0};
    if (!policy_add_flags(&checked, arguments, error))
        return COMMAND_FAILED;
    AUTO_FREE char *folder = choose_folder(arguments, error);
    if (!folder)
        return COMMAND_FAILED;
    AUTO_FREE char *name = choose_name(arguments, folder, error);
    if (!name)
        return COMMAND_FAILED;
    AUTO_FREE char *command = write_command(arguments, folder);
    AUTO_BUFFER Buffer line = {0};
    if (!escape_for_ssh(command, &line, error))
        return COMMAND_FAILED;
    warn_of_earlier_settings(name, buffer_text(&line));
    // The file that this is appended to may lack a final newline.
    if (output_is_appended())
        putchar('\n');
    printf("Host %s\n"
           "    ProxyCommand %s\n"
           "    # The server is the command above, so there is no network to distrust and no key to check.\n"
           "    StrictHostKeyChecking no\n"
           "    UserKnownHostsFile /dev/null\n"
           "    LogLevel ERROR\n"
           "    # An agent can take the server's place, so it is given nothing.\n"
           "    PreferredAuthentications none\n"
           "    ForwardAgent no\n"
           "    ForwardX11 no\n",
           name, line.data);
    return 0;
}

const Command command_ssh_config = {
    .name = "ssh-config",
    .usage = "[OPTIONS]",
    .summary = "print a stanza with which ssh, scp, rsync and editors reach the project's sandbox",
    .details = "Put it in ~/.ssh/config, above any `Host *`. Each connection is a session, with the options given\n"
               "here. No port is opened, and the project's account still cannot log in.",
    .examples = "sandvault ssh-config >>~/.ssh/config && ssh sandvault-app\n"
                "sandvault ssh-config --name app --host build1 -C work/app",
    .options = {options, policy_options},
    .is_local = true,
    .run = ssh_config,
};
