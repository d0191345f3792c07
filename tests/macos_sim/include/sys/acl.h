// macOS's ACL interface, as far as lib/confine/darwin/acl.c uses it. tests/unit/linux/fake_acl.h has the functions.
#pragma once

#include <stdint.h>

#define ACL_MAX_ENTRIES 128

enum {
    ACL_READ_DATA = 1 << 1,
    ACL_WRITE_DATA = 1 << 2,
    ACL_EXECUTE = 1 << 3,
    ACL_SEARCH = ACL_EXECUTE,
    ACL_DELETE = 1 << 4,
    ACL_APPEND_DATA = 1 << 5,
    ACL_DELETE_CHILD = 1 << 6,
    ACL_READ_ATTRIBUTES = 1 << 7,
    ACL_WRITE_ATTRIBUTES = 1 << 8,
    ACL_READ_EXTATTRIBUTES = 1 << 9,
    ACL_WRITE_EXTATTRIBUTES = 1 << 10,
    ACL_READ_SECURITY = 1 << 11,
    ACL_WRITE_SECURITY = 1 << 12,
    ACL_CHANGE_OWNER = 1 << 13,
};
enum { ACL_TYPE_EXTENDED = 0x100, ACL_FIRST_ENTRY = 0, ACL_NEXT_ENTRY = -1 };
typedef enum { ACL_UNDEFINED_TAG, ACL_EXTENDED_ALLOW, ACL_EXTENDED_DENY } acl_tag_t;
typedef enum {
    ACL_ENTRY_INHERITED = 1 << 4,
    ACL_ENTRY_FILE_INHERIT = 1 << 5,
    ACL_ENTRY_DIRECTORY_INHERIT = 1 << 6,
    ACL_ENTRY_LIMIT_INHERIT = 1 << 7,
    ACL_ENTRY_ONLY_INHERIT = 1 << 8,
} acl_flag_t;

typedef struct FakeList *acl_t;
typedef struct FakeEntry *acl_entry_t;
typedef unsigned *acl_flagset_t;
typedef uint64_t acl_permset_mask_t;
