// For this folder alone: the steps of a session, by the file that has them, and what the files do for each other.
// session.c puts the steps in order.
#pragma once

#include "cli/session/installation_scan.h"
#include "cli/session/session.h"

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
// exposure.c: shares the programs and libraries at these roots, none of which is in a share yet, and hides the rest.
void session_expose(Session *session, Root *roots, size_t count);

// guard.c: runs the guard.
SessionStep session_begin_guard, session_start_guard, session_end_guard;

// git.c: git's folders, and what the guard is to watch.
SessionStep session_add_git_folders, session_prepare_guard;
// Sees to it that git inside does not prune this folder of .git/worktrees, whose worktree it may not see.
void session_keep_worktree(const char *entry, void *context);
// Masks the paths by which git would run the agent's code, whether or not they exist yet.
void session_mask_future_git_paths(Session *session);
// PLATFORM/git_paths.c: does that where such a path can be masked.
SessionStep session_mask_git_paths;

// PLATFORM/host_sockets.c: masks the sockets in the shares, where the kernel does not refuse them itself.
SessionStep session_hide_host_sockets;

// masks.c: what the policy hides and protects.
SessionStep session_find_masks, session_recheck_masks, session_name_masks, session_watch_masks, session_unwatch_masks,
    session_explain_git_failure;

// set_id.c: files that give rights to whoever runs them.
SessionStep session_protect_set_id_files, session_name_set_id_files, session_explain_set_id_failure;

// environment.c and home.c: what the command finds around it.
SessionStep session_build_environment, session_seed_home;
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

// browser.c: EVENT_OPEN.
void session_open_page(Session *session, Message *event);

// simulator.c: the iOS Simulator, and EVENT_SIMCTL.
SessionStep session_name_simulator, session_end_simulator;
void session_pass_simctl(Session *session, Message *event);

// network_summary.c
SessionStep session_report_network;
