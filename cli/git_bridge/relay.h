// Carries a conversation between git inside and the caller's ssh. All of it passes through a filter.
#pragma once

#include "cli/git_bridge/child.h"

// A filter moves what it has judged from each `from` to the opposite `to`, and leaves what it cannot judge yet.
typedef struct {
    Buffer from_git, to_server;
    Buffer from_server, to_git;
} Conversation;

// A filter must not wait for more than this many bytes before it judges them.
enum { FILTER_MAX_HELD_BYTES = 512 << 10 };

// Runs whenever more has come. If it returns false, ssh is killed, and what it has not sent yet is dropped.
typedef bool ConversationFilter(const GitCall *call, Conversation *conversation, void *state, Error *error);

// Moves all of `from` to the end of `to`.
void conversation_pass(Buffer *from, Buffer *to);
void conversation_free(Conversation *conversation);

// Returns once ssh has exited, and the stub has all of its output and its status.
bool git_relay_run(const GitCall *call, Child *ssh, ConversationFilter *filter, void *state, Error *error);
// Gives the stub a program's output and status at once.
bool git_relay_captured(const GitCall *call, Captured *captured, Error *error);
