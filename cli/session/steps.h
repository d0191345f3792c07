// For this folder alone: the steps of a session, by the file that has them, and what the files do for each other.
// session.c puts the steps in order.
#pragma once

#include "cli/session/installation_scan.h"
#include "cli/session/session.h"

// Where the small scripts that a session gets lie in the source tree, and so among the embedded files.
#define SEED_SOURCES "helper/inside/guest/seed_files/"

// session.c
// Whether it says only what is a warning.
bool session_is_quiet(const Session *session);
// The linked worktree in which it starts, or else the project's path.
const char *session_work_tree(const Session *session);

// clone.c: --clone. Takes the place of finding the project.
SessionStep session_enter_clone;

// shares.c: the files and folders that appear inside.
SessionStep session_open_shares, session_check_ceiling, session_clamp_shares;
// The real path of the project's repository, if that lies outside it and is to be shared. Else NULL.
char *session_find_separate_repository(const Session *session);
// These add to the list of what agents could write.
SessionStep session_record_known_projects, session_record_shares;
// Shares a real path that nobody asked for. False, with no error, where it cannot be shared.
bool session_try_share(Session *session, const char *path, ShareAccess access);

// ephemeral.c: --ephemeral and --template.
SessionStep session_choose_ephemeral;
// For an ephemeral session that shares by ACL: makes its account, and later removes it if there is one.
bool session_open_throwaway(Session *session, Project *account, Error *error);
void session_close_throwaway(Session *session);

// toolchains.c: shares what is on PATH.
SessionStep session_share_toolchains;
// The first program of this name on the caller's PATH, or NULL. It is only looked at, and never run.
char *session_find_program(const char *name);
// Whether a real path lies in a share, or where every session can read.
bool session_can_see(const Session *session, const char *path);
// exposure.c: shares the programs and libraries at these roots, none of which is in a share yet, and hides the rest.
void session_expose(Session *session, Root *roots, size_t count);

// guard.c: runs the guard.
SessionStep session_begin_guard, session_start_guard, session_end_guard;
// Checks at once, while the session runs.
void session_check_git_now(Session *session);

// git.c: git's folders, and what the guard is to watch.
SessionStep session_add_git_folders, session_prepare_guard;
// Sees to it that git inside does not prune this folder of .git/worktrees, whose worktree it may not see.
void session_keep_worktree(const char *entry, void *context);
// After these paths have been masked while the session runs: puts its own hooks back on top of any that they cover.
void session_mount_hooks_again(Session *session, const StringList *protected);
// Masks the paths by which git would run the agent's code, whether or not they exist yet.
void session_mask_future_git_paths(Session *session);
// PLATFORM/git_paths.c: does that where such a path can be masked.
SessionStep session_mask_git_paths;

// git_outside.c: shares what the project's repository needs from outside its own folder.
SessionStep session_share_git_data;

// git_settings.c: the caller's git settings, and those that the agent's git alone has.
SessionStep session_read_git_settings, session_seed_git;
// Sends them again, once something has been kept or a file has got a stand-in.
void session_update_git(Session *session);
// Has git read the seed file `name` after a repository's own settings.
void session_include_git_overrides(SeedFiles *files, const char *name);

// git_bridge.c: git.remotes, git.sign and EVENT_GIT.
void session_prepare_git_bridge(Session *session, const StringList *settings);
void session_add_git_bridge_defaults(const Session *session, Buffer *settings);
SessionStep session_seed_git_bridge;
void session_pass_git_call(Session *session, Message *event);
void git_bridge_free(GitBridge *bridge);
// unsigned_commits.c
SessionStep session_stamp_refs, session_name_unsigned_commits;

// worktrees.c: warns of a worktree that will not outlast the session. `entry` is its folder in .git/worktrees.
void session_check_worktree_lasts(Session *session, const char *entry);
SessionStep session_check_worktrees_last;

// channel.c: the CLI's end of lib/proto/channel_protocol.h.
SessionStep session_open_channel, session_watch_channel, session_close_channel;
// Serves the guest while it prepares the session, until the service's reply is ready to be read.
SessionStep session_serve_guest;
// False if the guest refuses, or has not answered within `patience_ms`.
bool session_ask_guest(Session *session, const Message *request, Message *reply, int patience_ms, Error *error);
// As WRITTEN_ bits, and 0 if nothing is known. While the session runs, that is as of now.
unsigned session_find_writers(Session *session, const char *path);

// redact.c: stand-ins for the files of files.redact.
Redactor session_redactor(Session *session);
SessionStep session_add_stand_ins, session_remember_agents_files;
// Sends the guest those that have been made since. Call it after their masks have been sent.
void session_send_stand_ins(Session *session);
// Below STAND_IN_COPIES. Within the project it is relative, so that the project can move.
char *session_stand_in_name(const Session *session, const char *path);
// The folder below the caller's state folder in which this session may keep things about its project, or NULL.
char *session_state_name(const Session *session);
void redactions_free(Redactions *redactions);

// redact_variables.c: where a stand-in cannot be mounted, gives the values of those that are waiting as variables.
void session_set_redacted_variables(Session *session);

// redact_edits.c: takes CHANNEL_EDITED, and at the end says what the agent changed in its copies.
void session_take_edit(Session *session, Message *report);
SessionStep session_report_edits;

// secret_values.c: the values that the CLI supplies.
SessionStep session_find_secret_values;
// Leaves it to the store to supply the value, or else removes the secret and tells the person why.
void session_do_without_value(Session *session, const char *name, const Error *why);
void secret_state_free(SecretState *secrets);
// secret_files.c: the secrets that have a `file`.
SessionStep session_read_secret_files, session_check_secret_files, session_record_written_values;
SecretFile *session_find_secret_file(const Session *session, const char *name);
// That of the secret whose file is at this path, or NULL.
const char *session_placeholder_for_file(const Session *session, const char *path);
// `known` are the texts that the agent has seen, of the redacted file at `path` or beside it.
void session_note_known_texts(Session *session, const char *path, const StringList *known);
// While the session runs, for a redacted file that has changed.
void session_note_written_file(Session *session, const char *path);
void secret_files_free(SecretState *secrets);
// registries.c: the tokens for the caller's registries. `taken` are the paths in the home that dotfiles fill.
SessionStep session_broker_registries;
void session_add_registry_settings(Session *session, const StringList *taken);
// secret_renewal.c: takes EVENT_SECRET_WANTED.
void session_renew_secret(Session *session, Message *event);
void session_stop_renewals(SecretState *secrets);

// carry.c: the caller's settings.
SessionStep session_take_carry_rules, session_find_carried;
// Takes CHANNEL_CARRY.
bool session_send_carried(Session *session, Message *request, Error *error);

// package_stores.c: keeps npm, pnpm and uv working from both sides.
SessionStep session_prepare_package_managers;

// host_things.c: --socket and --device.
SessionStep session_open_sockets, session_open_devices;
// socket_relay.c: connects whoever comes to `listener` to the socket at `path`, as the caller. Takes `listener` over.
void socket_relay_add(const char *path, int listener);
// From the event loop.
void socket_relay_start(void);
void socket_relay_stop(void);

// learn.c: --learn. Takes EVENT_MISSING, and at the end tells the person.
void session_take_missing(Session *session, Message *event);
SessionStep session_report_missing;

// job_control.c: Ctrl-Z.
void session_catch_suspension(Session *session);
// The guest has said that the command was stopped.
void session_follow_stop(void *context);

// PLATFORM/host_sockets.c: masks the sockets in the shares, where the kernel does not refuse them itself.
SessionStep session_hide_host_sockets;

// masks.c: what the policy hides and protects.
SessionStep session_find_masks, session_recheck_masks, session_name_masks, session_watch_masks, session_unwatch_masks,
    session_explain_git_failure;

// set_id.c: files that give rights to whoever runs them.
SessionStep session_protect_set_id_files, session_name_set_id_files, session_explain_set_id_failure;

// environment.c and home.c: what the command finds around it.
SessionStep session_build_environment, session_seed_home, session_clear_logouts;

// aws.c. The first gives a secret's value from that of the caller's variable, to which AWS's key needs two more.
char *session_join_aws_credential(const Secret *secret, const char *value, Error *error);
void session_set_aws_region(const Policy *policy, StringList *environment);
// dotfiles.c
SessionStep session_seed_dotfiles;
// Adds the caller's file or folder at `source`, as the seed file or files at `copy`, less any credential in them.
bool session_seed_clean_copy(Session *session, const char *source, const char *copy, Error *error);
// Adds the file `name` of helper/inside/guest/seed_files/ as the seed file at `path`.
void session_seed_embedded(Session *session, const char *path, mode_t mode, const char *name);
// PLATFORM/stand_ins.c: programs and settings that take the place of the system's.
SessionStep session_seed_stand_ins;

// view.c: --overlay.
SessionStep session_choose_view, session_make_view;
// An empty view, for the service to try.
bool session_open_trial_view(Session *session, Error *error);
void session_remove_trial_view(Session *session);

// snapshot.c: what the session changed.
SessionStep session_take_snapshot_early, session_take_snapshot, session_scan_risks, session_report_changes;
bool session_wants_snapshot(const Session *session);
// Takes the first snapshot of `path`, and makes the view if there is to be one.
bool session_begin_capture(Session *session, Capture *capture, const char *path, ViewKind view, Error *error);

// recording.c: audit.terminal.
SessionStep session_begin_recording, session_end_recording;
// For a session that never started.
void session_abandon_recording(Session *session);

// start.c: agreeing on the sharing and the view with the service, and starting.
SessionStep session_ask_for_terms, session_await_terms, session_grant_acls, session_start;

// detach.c. Before the start: lays out the command's streams to match the caller's, or with --detach to suit a new
// terminal.
SessionStep session_lay_out_streams;
// With --detach: the process that the caller started prints the ID and exits, and this returns in the background.
SessionStep session_detach;

// output_limit.c: limits.output, and the collector.
SessionStep session_limit_output, session_report_cut_output;

// run_loop.c: returns when the command has ended.
SessionStep session_run_loop;
// These tell the running session's supervisor to add masks, and to end the session because it cannot safely go on.
void session_send_masks(const Session *session, const Masks *masks);
void session_send_failure(const Session *session, const Error *failure);
// And to pass a signal on to the command.
void session_send_signal(const Session *session, int signal);

// browser.c: EVENT_OPEN.
void session_open_page(Session *session, Message *event);

// simulator.c: the iOS Simulator, and EVENT_SIMCTL.
SessionStep session_name_simulator, session_end_simulator;
void session_pass_simctl(Session *session, Message *event);

// network_summary.c
SessionStep session_report_network;
