#include "cli/git_bridge/sign.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/git_bridge/child.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/sha256.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/git/object.h"

#define LITERAL_KEY_MARK "key::"

enum { MAX_SIGNATURE_BYTES = 64 << 10 };

// One signature in the making.
typedef struct {
    const GitCall *call;
    Buffer payload, signature;
    char *program, *key;
    char *folder; // for the files that ssh-keygen needs; NULL until it is made
} Signing;

typedef struct {
    const char *name, *default_program;
    char *(*find_default_key)(const GitCall *call, Error *error);
    bool (*sign)(Signing *signing, Error *error);
} SigningFormat;

static void signing_free(Signing *signing) {
    if (signing->folder)
        tree_remove(AT_FDCWD, signing->folder, &(Error){0});
    free(signing->folder);
    free(signing->program);
    free(signing->key);
    buffer_free(&signing->payload);
    buffer_free(&signing->signature);
}

static bool check_not_agents(const char *path, Error *error) {
    Error why;
    if (agent_could_write(path, &why))
        return error_set(error, "will not sign with %s, which an agent could have written: %s; keep a copy elsewhere",
                         path, why.message);
    return true;
}

static bool report_failure(const Signing *signing, const Captured *captured, Error *error) {
    return error_set(error, "%s could not sign; it has no terminal, so unlock the key outside first: %s",
                     signing->program, buffer_text(&captured->errors));
}

// The caller's own name and address, and never those in the commit, which the agent chose.
static char *find_identity(const GitCall *call, Error *error) {
    const char *name = git_call_setting(call, "user.name");
    const char *address = git_call_setting(call, "user.email");
    if (name && address)
        return string_format("%s <%s>", name, address);
    error_set(error, "your global git settings name no key; outside, run: git config --global user.signingKey KEY");
    return NULL;
}

// Each of these files can name a program to run.
static bool check_gnupg_settings(Error *error) {
    static const char *const names[] = {"gpg.conf", "gpgsm.conf", "gpg-agent.conf", "common.conf"};
    const char *folder = getenv("GNUPGHOME");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_join(folder && folder[0] ? folder : "~/.gnupg", names[i]);
        if (!check_not_agents(path, error))
            return false;
    }
    return true;
}

static bool sign_by_gpg(Signing *signing, Error *error) {
    if (!check_gnupg_settings(error))
        return false;
    AUTO_LIST StringList words = {0};
    list_add(&words, signing->program);
    list_split(&words, "--status-fd=2 -bsau", ' ');
    list_add(&words, signing->key);
    AUTO_CAPTURED Captured captured = {0};
    if (!child_capture(signing->call, &words, &signing->payload, &captured, error))
        return false;
    if (captured.status != 0 || !strstr(buffer_text(&captured.errors), "[GNUPG:] SIG_CREATED "))
        return report_failure(signing, &captured, error);
    buffer_append(&signing->signature, buffer_text(&captured.output), captured.output.length);
    return true;
}

// Whether it is the public key itself, and not a file's path.
static bool is_literal_key(const char *key) {
    return text_starts_with(key, LITERAL_KEY_MARK) || text_starts_with(key, "ssh-");
}

static char *ask_for_ssh_key(const GitCall *call, Error *error) {
    const char *command = git_call_setting(call, "gpg.ssh.defaultkeycommand");
    if (!command) {
        error_set(error, "your global git settings name no key; outside, run: git config --global user.signingKey "
                         "~/.ssh/KEY.pub");
        return NULL;
    }
    AUTO_LIST StringList words = {0};
    if (!child_add_shell_command(&words, command, error))
        return NULL;
    AUTO_CAPTURED Captured captured = {0};
    if (!child_capture(call, &words, NULL, &captured, error))
        return NULL;
    const char *printed = buffer_text(&captured.output);
    if (captured.status == 0 && is_literal_key(printed))
        return string_format("%.*s", (int)strcspn(printed, "\r\n"), printed);
    error_set(error, "your gpg.ssh.defaultKeyCommand printed no key: %s", buffer_text(&captured.errors));
    return NULL;
}

static bool make_folder(Signing *signing, Error *error) {
    AUTO_FREE char *parent = path_join(caller_state_folder(), "signing");
    // What lies there is what is signed.
    if (agent_could_write(parent, error))
        return error_wrap(error, "signing needs a state folder that no agent can write");
    if (!caller_make_folders(parent, error))
        return false;
    AUTO_FREE char *folder = path_join(parent, "XXXXXX");
    if (!mkdtemp(folder))
        return error_errno(error, "cannot make a folder in %s", parent);
    signing->folder = TAKE(folder);
    return true;
}

// The private half is in the caller's SSH agent.
static bool add_literal_key(const Signing *signing, StringList *words, Error *error) {
    const char *key = signing->key;
    if (text_starts_with(key, LITERAL_KEY_MARK))
        key += strlen(LITERAL_KEY_MARK);
    AUTO_FREE char *path = path_join(signing->folder, "key");
    list_add(words, "-f");
    list_add(words, path);
    list_add(words, "-U");
    return file_write_text(AT_FDCWD, path, key, 0600, error);
}

static bool add_ssh_key(const Signing *signing, StringList *words, Error *error) {
    if (is_literal_key(signing->key))
        return add_literal_key(signing, words, error);
    // Git would look for a relative path in the project.
    if (!strchr("/~", signing->key[0]))
        return error_set(error, "your user.signingKey is a relative path; make it absolute");
    AUTO_FREE char *path = caller_make_absolute(signing->key);
    list_add(words, "-f");
    list_add(words, path);
    // Even a public key chooses among all that the caller's SSH agent holds.
    return check_not_agents(path, error);
}

// By way of files, since the programs that take ssh-keygen's place expect what git gives them.
static bool sign_by_ssh(Signing *signing, Error *error) {
    if (!make_folder(signing, error))
        return false;
    AUTO_LIST StringList words = {0};
    list_add(&words, signing->program);
    list_split(&words, "-Y sign -n git", ' ');
    if (!add_ssh_key(signing, &words, error))
        return false;
    AUTO_FREE char *payload = path_join(signing->folder, "payload");
    if (!file_write_text(AT_FDCWD, payload, buffer_text(&signing->payload), 0600, error))
        return false;
    list_add(&words, payload);
    AUTO_CAPTURED Captured captured = {0};
    if (!child_capture(signing->call, &words, NULL, &captured, error))
        return false;
    if (captured.status != 0)
        return report_failure(signing, &captured, error);
    AUTO_FREE char *signature = string_format("%s.sig", payload);
    return file_read(AT_FDCWD, signature, MAX_SIGNATURE_BYTES, &signing->signature, error);
}

// The first is the default.
static const SigningFormat formats[] = {
    {"openpgp", "gpg", find_identity, sign_by_gpg},
    {"x509", "gpgsm", find_identity, sign_by_gpg},
    {"ssh", "ssh-keygen", ask_for_ssh_key, sign_by_ssh},
};

static const SigningFormat *choose_format(const GitCall *call, Error *error) {
    const char *name = git_call_setting(call, "gpg.format");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!name || strcmp(formats[i].name, name) == 0)
            return &formats[i];
    error_set(error, "your gpg.format is '%s', and not openpgp, x509 or ssh", name);
    return NULL;
}

static char *choose_program(const GitCall *call, const SigningFormat *format) {
    AUTO_FREE char *key = string_format("gpg.%s.program", format->name);
    const char *program = git_call_setting(call, key);
    if (!program && format == &formats[0])
        program = git_call_setting(call, "gpg.program");
    return string_copy(program ? program : format->default_program);
}

static bool record_signature(const Signing *signing, const GitObject *object, const SigningFormat *format,
                             Error *error) {
    char digest[SHA256_HEX_SIZE];
    sha256_hex(buffer_text(&signing->payload), signing->payload.length, digest);
    const char *const fields[] = {
        object->type, object->target, object->name ? object->name : "", object->author, object->subject, format->name,
        signing->key, digest,
    };
    AUTO_MESSAGE Message record = {.type = GIT_SIGNED};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        wire_put_text(&record, fields[i]);
    return git_call_request(signing->call, &record, error);
}

static bool sign_payload(Signing *signing, Error *error) {
    const GitCall *call = signing->call;
    AUTO_GIT_OBJECT GitObject object = {0};
    if (!git_object_parse(&signing->payload, &object, error))
        return false;
    if (!git_call_check_settings(call, error))
        return false;
    const SigningFormat *format = choose_format(call, error);
    if (!format)
        return false;
    signing->program = choose_program(call, format);
    const char *key = git_call_setting(call, "user.signingkey");
    signing->key = key ? string_copy(key) : format->find_default_key(call, error);
    if (!signing->key)
        return false;
    if (!format->sign(signing, error))
        return false;
    if (signing->signature.length == 0)
        return error_set(error, "%s gave no signature", signing->program);
    // The agent gets no signature that is not on the record.
    return record_signature(signing, &object, format, error);
}

bool git_sign_serve(GitCall *call, Message *request, Error *error) {
    AUTO(signing_free) Signing signing = {.call = call};
    size_t size = 0;
    const void *payload = wire_get_bytes(request, &size);
    if (!wire_finish(request, error))
        return false;
    // The stub may have told the supervisor that it wanted ssh.
    if (!call->may_sign)
        return error_set(error, "this session's policy lacks git.sign");
    buffer_append(&signing.payload, payload, size);
    if (!sign_payload(&signing, error))
        return false;
    AUTO_MESSAGE Message reply = {0};
    wire_put_bytes(&reply, signing.signature.data, signing.signature.length);
    if (!wire_reply(call->stub, &reply, NULL))
        return git_call_hung_up(error);
    return true;
}
