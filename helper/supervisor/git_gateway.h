// The supervisor's answers to the gateway's questions about git and Git LFS.
#pragma once

#include "helper/supervisor/dispatch.h"

Handler git_gateway_ask_change;  // GATEWAY_ASK_GIT_CHANGE
Handler git_gateway_check_host;  // GATEWAY_ASK_LFS_HOST
Handler git_gateway_open_ticket; // GATEWAY_ASK_LFS_TICKET
