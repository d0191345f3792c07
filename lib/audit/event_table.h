// Every event that the audit log can hold, a row for each. lib/audit/event.h explains the columns. It and event.c each
// include this file, with their own meaning for EVENT(symbol, number, columns...).
//
// To add an event, add a row at the end with the next number, emit it, and list it in docs/audit.md. Never change or
// reuse a number: a query names events by number, and may come from another release than the recorder's.
// Above each row are the event's own fields. docs/audit.md has those that all events share.

// clang-format off

// account, command[], policy (a hash)
EVENT(AUDIT_SESSION_START, 0, .name = "session.start", .reporter = AUDIT_BY_SERVICE,
      .wording = "{command}|, in {project}|, as {account}",
      .tone = AUDIT_TONE_SESSION)

// status, reason, duration_ms, cpu_ms, peak_memory
EVENT(AUDIT_SESSION_END, 1, .name = "session.end", .reporter = AUDIT_BY_SERVICE,
      .wording = "status {status}| after {duration_ms}|, {cpu_ms} of processor|, {peak_memory} of memory| ({reason})",
      .tone = AUDIT_TONE_SESSION)

// request, reason
EVENT(AUDIT_REFUSED, 2, .name = "refused", .reporter = AUDIT_BY_SERVICE,
      .wording = "{request}: |{reason}",
      .tone = AUDIT_TONE_DENIAL, .section = AUDIT_SECTION_DENIALS)

// host, port, sent, received
EVENT(AUDIT_NETWORK_ALLOWED, 3, .name = "network.allowed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{destination}|, sent {sent}|, received {received}",
      .section = AUDIT_SECTION_HOSTS)

// host, port (0 for a name look-up), reason; address, if that is what was refused
EVENT(AUDIT_NETWORK_DENIED, 4, .name = "network.denied", .reporter = AUDIT_BY_SERVICE,
      .wording = "{destination}| at {address}| ({cause})",
      .tone = AUDIT_TONE_DENIAL, .section = AUDIT_SECTION_DENIALS)

// secret, host, method, path, status, tokens
EVENT(AUDIT_SECRET_USED, 5, .name = "secret.used", .reporter = AUDIT_BY_SERVICE,
      .wording = "{secret}|: {method}| {host}|{path}|, status {status}|, {tokens} tokens",
      .section = AUDIT_SECTION_SECRETS)

// secret, host, method, path, reason
EVENT(AUDIT_SECRET_DENIED, 6, .name = "secret.denied", .reporter = AUDIT_BY_SERVICE,
      .wording = "{secret}|: {method}| {host}|{path}| ({cause})",
      .tone = AUDIT_TONE_DENIAL, .section = AUDIT_SECTION_DENIALS)

// secret, url
EVENT(AUDIT_SECRET_SET, 7, .name = "secret.set", .reporter = AUDIT_BY_SERVICE,
      .wording = "{secret}| for {url}",
      .section = AUDIT_SECTION_CHANGES)

// secret
EVENT(AUDIT_SECRET_REMOVED, 8, .name = "secret.removed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{secret}",
      .section = AUDIT_SECTION_CHANGES)

// id, text
EVENT(AUDIT_APPROVAL_ASKED, 9, .name = "approval.asked", .reporter = AUDIT_BY_SERVICE,
      .wording = "{id}: |{text}")

// id, text, approved, reason
EVENT(AUDIT_APPROVAL_ANSWERED, 10, .name = "approval.answered", .reporter = AUDIT_BY_SERVICE,
      .wording = "{id}: |{text}|: {approved}| ({reason})",
      .section = AUDIT_SECTION_APPROVALS)

// program, command[]
EVENT(AUDIT_PROGRAM_RUN, 11, .name = "program.run", .reporter = AUDIT_BY_SERVICE,
      .wording = "{program}|: {command}",
      .section = AUDIT_SECTION_PROGRAMS)

// project, account
EVENT(AUDIT_PROJECT_REMOVED, 12, .name = "project.removed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{project}|, account {account}",
      .section = AUDIT_SECTION_CHANGES)

// program, operation, target; from the system log of macOS
EVENT(AUDIT_SANDBOX_DENIED, 13, .name = "sandbox.denied", .reporter = AUDIT_BY_SERVICE,
      .wording = "{program}|: {operation}| {target}",
      .tone = AUDIT_TONE_DENIAL, .section = AUDIT_SECTION_DENIALS)

// added, modified, deleted, flagged[] of {path, reason}
EVENT(AUDIT_SESSION_CHANGES, 14, .name = "session.changes", .reporter = AUDIT_BY_CALLER,
      .wording = "{added} added|, {modified} modified|, {deleted} deleted|, {flagged} flagged")

// path, reason
EVENT(AUDIT_GUARD, 15, .name = "guard", .reporter = AUDIT_BY_CALLER,
      .wording = "{path}| ({reason})",
      .tone = AUDIT_TONE_WARNING, .section = AUDIT_SECTION_FLAGGED)

// tool, ok, code, duration_ms, called_by
EVENT(AUDIT_TOOL_CALL, 16, .name = "tool.call", .reporter = AUDIT_BY_CALLER,
      .wording = "{tool}|, succeeded: {ok}|, code {code}|, {duration_ms}",
      .section = AUDIT_SECTION_TOOLS)

// files, conflicts
EVENT(AUDIT_UNDO, 17, .name = "undo", .reporter = AUDIT_BY_CALLER,
      .wording = "{files} files|, {conflicts} conflicts",
      .section = AUDIT_SECTION_CHANGES, .shows_session = true)

// files, conflicts
EVENT(AUDIT_APPLY, 18, .name = "apply", .reporter = AUDIT_BY_CALLER,
      .wording = "{files} files|, {conflicts} conflicts",
      .section = AUDIT_SECTION_CHANGES, .shows_session = true)

// (none)
EVENT(AUDIT_DISCARD, 19, .name = "discard", .reporter = AUDIT_BY_CALLER,
      .wording = "{project}",
      .section = AUDIT_SECTION_CHANGES, .shows_session = true)

// path, digest
EVENT(AUDIT_POLICY_TRUSTED, 20, .name = "policy.trusted", .reporter = AUDIT_BY_CALLER,
      .wording = "{path}|, digest {digest}",
      .section = AUDIT_SECTION_CHANGES)

// action, and what it acted on; the recorder also writes one when an administrator's file has changed
EVENT(AUDIT_SETUP, 21, .name = "setup", .reporter = AUDIT_BY_CALLER,
      .wording = "{action}| {path}|, version {version}|, enrolled {enrolled}|, digest {digest}",
      .section = AUDIT_SECTION_CHANGES)

// ok, checks[] of {check, ok, detail}
EVENT(AUDIT_VERIFY, 22, .name = "verify", .reporter = AUDIT_BY_CALLER,
      .wording = "{checks} checks|, all held: {ok}")

// path, digest
EVENT(AUDIT_RECORDING, 23, .name = "session.recording", .reporter = AUDIT_BY_CALLER,
      .wording = "{path}|, digest {digest}")

// of (an event), count, groups[] of what was left out, each with its count and sums
EVENT(AUDIT_FLOOD, 24, .name = "flood", .reporter = AUDIT_BY_RECORDER,
      .wording = "{count} more of {of}, counted in {groups} groups",
      .tone = AUDIT_TONE_WARNING)

// policy (the hash), rules; when it is not yet in this file for this caller
EVENT(AUDIT_POLICY, 25, .name = "session.policy", .reporter = AUDIT_BY_RECORDER,
      .wording = "the rules of policy {policy}",
      .is_bookkeeping = true)

// format, version, host, key, settings (the hash of each of the administrator's files)
EVENT(AUDIT_LOG_OPENED, 26, .name = "log.opened", .reporter = AUDIT_BY_RECORDER,
      .wording = "on {host}|, by sandvault {version}")

// reason, and how much it concerns
EVENT(AUDIT_LOG_RECOVERED, 27, .name = "log.recovered", .reporter = AUDIT_BY_RECORDER,
      .wording = "{reason}",
      .tone = AUDIT_TONE_WARNING)

// file, records
EVENT(AUDIT_LOG_PRUNED, 28, .name = "log.pruned", .reporter = AUDIT_BY_RECORDER,
      .wording = "{file}|, {records} records",
      .section = AUDIT_SECTION_CHANGES)

// previous, signature
EVENT(AUDIT_CHECKPOINT, 29, .name = "checkpoint", .reporter = AUDIT_BY_RECORDER,
      .wording = "signs {previous}",
      .is_bookkeeping = true)

// command[], which is the words after `simctl`
EVENT(AUDIT_SIMULATOR_CALL, 30, .name = "simulator.call", .reporter = AUDIT_BY_SERVICE,
      .wording = "simctl| {command}")

// command[]
EVENT(AUDIT_SESSION_EXEC, 31, .name = "session.exec", .reporter = AUDIT_BY_SERVICE,
      .wording = "{command}")

// path, share (what files.read would need; absent if it must not be shared)
EVENT(AUDIT_FILE_MISSING, 32, .name = "file.missing", .reporter = AUDIT_BY_CALLER,
      .wording = "{path}|, which --read {share} would share")

// path (where it was)
EVENT(AUDIT_PROJECT_MOVED, 33, .name = "project.moved", .reporter = AUDIT_BY_CALLER,
      .wording = "{project}|, from {path}",
      .section = AUDIT_SECTION_CHANGES)

// agent, url
EVENT(AUDIT_LOGIN_STORED, 34, .name = "login.stored", .reporter = AUDIT_BY_SERVICE,
      .wording = "{agent}| for {url}",
      .section = AUDIT_SECTION_CHANGES)

// agent
EVENT(AUDIT_LOGIN_REMOVED, 35, .name = "login.removed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{agent}",
      .section = AUDIT_SECTION_CHANGES)

// agent, reason
EVENT(AUDIT_LOGIN_ENDED, 36, .name = "login.ended", .reporter = AUDIT_BY_SERVICE,
      .wording = "{agent}| ({reason})",
      .tone = AUDIT_TONE_WARNING, .section = AUDIT_SECTION_CHANGES)

// repository, program (what runs on the server), host, port
EVENT(AUDIT_GIT_SSH, 37, .name = "git.ssh", .reporter = AUDIT_BY_SERVICE,
      .wording = "{program}| for {repository}",
      .section = AUDIT_SECTION_PROGRAMS)

// repository, text (as the question has it)
EVENT(AUDIT_GIT_PUSH, 38, .name = "git.push", .reporter = AUDIT_BY_SERVICE,
      .wording = "{text}",
      .section = AUDIT_SECTION_CHANGES, .shows_session = true)

// type, target, name, author, subject, format, key, sha256
EVENT(AUDIT_GIT_SIGNED, 39, .name = "git.signed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{type}| {name}| by {author}|: {subject}",
      .section = AUDIT_SECTION_CHANGES, .shows_session = true)

// request, repository, reason
EVENT(AUDIT_GIT_DENIED, 40, .name = "git.denied", .reporter = AUDIT_BY_SERVICE,
      .wording = "{request}| for {repository}|: {reason}",
      .tone = AUDIT_TONE_DENIAL, .section = AUDIT_SECTION_DENIALS)

// secret, after (expiry or refusal), outcome (changed, unchanged or failed)
EVENT(AUDIT_SECRET_RENEWED, 41, .name = "secret.renewed", .reporter = AUDIT_BY_SERVICE,
      .wording = "{secret}|, by its command after {after}|: {outcome}")

// clang-format on
