// The parts of sandvault-guest, which runs as the project's account.
#pragma once

#include <sys/types.h>

#include "lib/confine/confine.h"
#include "lib/proto/guest_setup.h"
#include "lib/proto/launch.h"
#include "lib/proto/protocol.h"

// main.c
const Launch *guest_launch(void);
// One of the variables that the supervisor always sets, such as HOME.
const char *guest_variable(const char *name);
// A line for the person.
PRINTF_LIKE(1) void guest_notice(const char *format, ...);

// command.c: makes a command's terminal and pipes, and starts it. `terminal` gets the inner side of its terminal, or
// -1. The session's own command is a job on the guest's terminal, so that it can be stopped. Any other leads a new
// session.
pid_t command_start(const Launch *launch, bool is_job, Streams *outer, int *terminal, Error *error);
// Delivers a signal as a terminal or a shell would: an interrupt, quit, hang-up or SIGCONT to the command's process
// group, and any other to the command alone.
void command_signal(pid_t command, int signal);

// exec.c: takes GUEST_EXEC.
void exec_start(Message *request);
// Takes what waitpid said of any child but the session's own command.
void exec_take_status(pid_t pid, int status);

// channel.c. The descriptor is -1 if the CLI is of the first release, and nothing can then be sent.
void channel_open(int fd);
bool channel_send_to_cli(const Message *message, Error *error);
bool channel_receive_from_cli(Message *message, Error *error);
// Tells the CLI that the command has been stopped. False if nobody will continue it.
bool channel_report_stop(void);
bool channel_has_frozen(void);
// Continues every process, if the session is frozen.
void channel_thaw(void);
// Sends the last reports. Call it once the session's processes have gone.
void channel_close(void);

// carried.c: brings one group of the caller's settings up to date in the home.
bool carried_update(const char *group, const char *digest, Error *error);

// maintenance.c: serves MAINTENANCE messages until the channel closes.
void maintenance_serve(void);

// processes.c, one for each platform.
// Call it before anything starts. It makes sure that every process of the session can be found again.
bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error);
// Makes the folders in which servers expect to keep their sockets and locks, where the session has a /run of its own.
void processes_make_run_folders(void);
// Call it once the command has started.
void processes_follow(pid_t command);
// Whether a process of this session holds the TCP connection from the one port of 127.0.0.1 to the other.
bool processes_have_connection(uint16_t from, uint16_t to);
// Signals every process of this session but the guest, and none of another session's.
void processes_signal_all(int signal);
// Kills the same processes, and returns when all are gone.
void processes_end_all(void);
