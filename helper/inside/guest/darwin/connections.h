// Finding which process has made a connection.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Whether it holds an established TCP connection from the one port of 127.0.0.1 to the other.
bool connection_is_held_by(pid_t process, uint16_t from, uint16_t to);
