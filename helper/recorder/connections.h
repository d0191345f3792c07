// The recorder's end of lib/proto/recorder_protocol.h.
#pragma once

// Takes root's connections, and stops the loop once there has been none for a moment.
void connections_serve(int listener);
// Takes in what the supervisors have sent, so that a session that has just ended is whole in the log.
void connections_catch_up(void);
// Takes in what each connection has sent so far, then closes them all.
void connections_close_all(void);
