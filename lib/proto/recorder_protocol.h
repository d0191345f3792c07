// The messages on a connection to the recorder. Only root can connect. It tells the recorder who will be at the other
// end before it hands the connection on, so no one can write or read under another's name. That first message is in
// lib/proto/root_protocol.h.
#pragma once

#include "lib/base/layout.h"
#include "lib/proto/protocol.h"
#include "lib/proto/wire.h"

#define AUDIT_FOLDER LAYOUT_LOG "/audit"
#define AUDIT_STATE LAYOUT_STATE "/recorder" // the signing key and the signed head
#define AUDIT_LOCK AUDIT_STATE "/running"    // the recorder holds a lock on it, which tells `setup` its pid
#define AUDIT_SETTINGS LAYOUT_CONFIG "/audit.json"

// Each message's fields, and after the arrow its reply's. Only those with an arrow are answered.
enum {
    RECORDER_START = RECORDER_HELLO + 1, // project, fields, policy ->
    RECORDER_RECORD,                     // event, whether it is the session's, project, fields
    RECORDER_REPORT,                     // event, session, project, fields ->
    RECORDER_CHECK,                      // -> (fails if a start would)
    RECORDER_READ, // an AuditQuery -> the signed head, whether all is shown; then lines, as lib/audit/query.h says
};
