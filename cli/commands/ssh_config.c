#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/remote/destination.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/openssh.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

static const Option options[] = {
    {"name", 0, "NAME", "the name to give ssh; by default sandvault-PROJECT"},
    {"directory", 'C', "DIR", "land in this folder, and in its project"},
    {"host", 0, "[USER@]HOST", "a sandbox on this host, in the folder of that host's that -C names"},
    {"read-only", 0, NULL, "share the project read-only"},
    {0},
};

// ssh starts the command in whatever folder it was itself started in.
static const char *const path_options[] = {"policy", "read", "write"};

static char *choose_folder(const Arguments *arguments, Error *error) {
    const char *named = arguments_value(arguments, "directory"), *host = arguments_value(arguments, "host");
    AUTO_PLACE Place place = {0};
    if (host && !named)
        error_set(error, "with --host, name the folder there with -C");
    else if (host)
        return destination_parse(host, &(Destination){0}, error) ? string_copy(named) : NULL;
    else if (place_find(&(ProjectList){0}, named, &place, error))
        return string_copy(!place.directory ? caller_home() : named ? place.directory : place.project);
    return NULL;
}

static char *choose_name(const Arguments *arguments, const char *folder, Error *error) {
    const char *given = arguments_value(arguments, "name");
    if (given)
        return destination_set_host(&(Destination){0}, given, error) ? string_copy(given) : NULL;
    char *name = string_format("sandvault-%.100s", path_name(folder));
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    return name;
}

static char *write_command(const Arguments *arguments, const char *folder) {
    AUTO_LIST StringList words = {0};
    char self[PATH_MAX] = "sandvault";
    // The service's copy stays where it is when a package manager moves the other.
    if (access(LAYOUT_PROGRAMS "/sandvault", X_OK) == 0)
        strcpy(self, LAYOUT_PROGRAMS "/sandvault");
    else
        platform_executable_path(self);
    list_add(&words, self);
    // Its standard error is the terminal that ssh reads.
    list_split(&words, "run --no-terminal -C", ' ');
    list_add(&words, folder);
    for (size_t i = 0; i < arguments->names.count; i++) {
        const char *name = arguments->names.items[i], *value = arguments->values.items[i];
        if (strcmp(name, "name") == 0 || strcmp(name, "directory") == 0)
            continue;
        bool is_path = false;
        for (size_t k = 0; k < COUNT_OF(path_options); k++)
            is_path |= strcmp(name, path_options[k]) == 0 && !arguments_has(arguments, "host");
        list_adopt(&words, string_format("--%s", name));
        if (command_find_option(arguments->command, name)->value)
            list_adopt(&words, is_path ? caller_resolve(value) : string_copy(value));
    }
    list_split(&words, "-- sandvault-ssh serve", ' ');
    return text_quote_words(&words);
}

// ssh takes the first value that it finds, so at the end of the file these would beat the stanza's.
static void warn_of_earlier_settings(const char *name, const char *command) {
    static const char *const keys[] = {"ForwardAgent", "ForwardX11", "ProxyCommand", "ProxyJump"};
    AUTO_LIST StringList settings = {0};
    openssh_settings(name, "", "", &settings);
    for (size_t i = 0; i < settings.count; i++) {
        char *value = settings.items[i];
        const char *key = strsep(&value, "=");
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            if (strcasecmp(key, keys[k]) == 0 && strcmp(value, "no") != 0 && strcmp(value, command) != 0)
                output_notice("your ssh configuration already sets %s for %s; put the stanza above that line%s",
                              keys[k], name, text_starts_with(key, "forward") ? ", or the sandbox can use it" : "");
    }
}

static int ssh_config(const Arguments *arguments, Error *error) {
    AUTO_POLICY Policy checked = {0};
    AUTO_FREE char *folder = policy_add_flags(&checked, arguments, error) ? choose_folder(arguments, error) : NULL;
    AUTO_FREE char *name = folder ? choose_name(arguments, folder, error) : NULL;
    if (!name)
        return COMMAND_FAILED;
    AUTO_FREE char *command = write_command(arguments, folder);
    AUTO_BUFFER Buffer line = {0};
    for (const char *at = command; *at; at++) {
        if (iscntrl((unsigned char)*at)) {
            error_set(error, "ssh's configuration cannot hold a control character, as in: %.600s", command);
            return COMMAND_FAILED;
        }
        buffer_append(&line, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    }
    warn_of_earlier_settings(name, buffer_text(&line));
    // The file that this is appended to may lack a final newline.
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode) && output.st_size > 0)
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
