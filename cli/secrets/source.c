#include "cli/secrets/source.h"

#include "lib/policy/command.h"

bool secret_check_for_tool(const Secret *secret, Error *error) {
    if (command_setting_is_set(&secret->command))
        return error_set(error, "a tool cannot have a \"command\", since each call by an agent would run it outside; "
                                "export the value, or store it with `sandvault secret set`");
    if (secret->file.present)
        return error_set(error, "a tool cannot have a \"file\", since the agent that calls it is not kept from that "
                                "file; export the value, or store it with `sandvault secret set`");
    return true;
}

bool secret_choose_source(const Secret *secret, SecretSource *source, Error *error) {
    bool has_command = command_setting_is_set(&secret->command);
    bool has_file = secret->file.present;
    *source = SECRET_FROM_ELSEWHERE;
    if (!has_command && !has_file)
        return true;
    if (!secret->url.present)
        return error_set(error, "a \"%s\" needs a \"url\" too, which says where the value may go",
                         has_command ? "command" : "file");
    if (has_command && has_file && secret->command.layer.kind == secret->file.layer.kind)
        return error_set(error, "it has both a \"command\" and a \"file\"; remove one, or write \"command\": []");
    bool is_file_later = !has_command || secret->file.layer.kind > secret->command.layer.kind;
    *source = has_file && is_file_later ? SECRET_FROM_FILE : SECRET_FROM_COMMAND;
    return true;
}
