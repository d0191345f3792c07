// Calls in libSystem for which there is no public header, or none in zig's copy of the SDK.
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { UUID_SIZE = 16 };

// `parameters` is a key, its value, and so on, then NULL. Returns 0, or leaves a message for sandbox_free_error.
int sandbox_init_with_parameters(const char *profile, uint64_t flags, const char *const parameters[], char **message);
void sandbox_free_error(char *message);

// These return 0 or an error number. For an ID that nobody has, the first two succeed with a made-up UUID.
int mbr_uid_to_uuid(uid_t uid, unsigned char uuid[UUID_SIZE]);
int mbr_gid_to_uuid(gid_t gid, unsigned char uuid[UUID_SIZE]);
int mbr_check_membership(const unsigned char user[UUID_SIZE], const unsigned char group[UUID_SIZE], int *is_member);
