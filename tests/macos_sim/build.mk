# SHAPE=1 builds the macOS back end for Linux, for tests alone. Each darwin/ file is compiled as it is, against the
# stand-ins in this folder, but for the few below.
override PLATFORM := darwin
BUILD := $(BUILD)/shape
COMPILE_darwin := $(COMPILE_linux) -Itests/macos_sim/include -include tests/macos_sim/include/macos.h
LINK_darwin := $(LINK_linux) $(foreach call,accept execve execvp fcntl64 kill poll select sendmsg setsockopt shutdown \
	unlinkat native_can_mount native_suits_overlayfs,-Wl,--wrap=$(call))
BOOT := MACOS_SHAPE=1 /usr/bin/python3 tests/macos_sim/machine.py

# Linux has no kqueue, clonefile or extended ACLs to stand in with. tests/unit/linux covers the ACLs.
LINUX_TWINS := cli/fs/darwin/watch.c cli/admin/darwin/file_system.c lib/confine/darwin/acl.c cli/fs/darwin/native.c
substitute = $(foreach file,$1,$(if $(filter $(file),$(LINUX_TWINS)),$(subst /darwin/,/linux/,$(file)),$(file))) \
	$(if $(filter lib/base/darwin/platform.c,$1),$(wildcard tests/macos_sim/*.c))
LINK_darwin += $(foreach call,fchownat fstat64 lstat64 statfs64,-Wl,--wrap=$(call))
# A program's own calls are wrapped whether or not it needs anything else of the stand-ins.
LINK_darwin += -Wl,--undefined=__wrap_kill,--undefined=__wrap_select,--undefined=__wrap_unlinkat
# glibc has iconv built in.
ICONV :=
