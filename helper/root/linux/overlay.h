// --overlay by overlayfs. The project is the read-only lower layer, and changes go to a folder of the caller's.
//
// Overlayfs copies and deletes with the rights of whoever mounted it, and the caller can put anything in the layers.
// Three things keep that from lending root's rights:
//   - The layers are idmapped for the caller alone, which puts anyone else's file beyond every capability.
//   - No symbolic link is followed on the way to the upper layer.
//   - It is mounted as the account, with only the two capabilities that overlayfs needs.
#pragma once

#include "helper/root/sandbox.h"

// `layers` is a clone of the plan's view, which holds the folders "upper" and "work". Returns a clone of the overlay,
// or -1.
int overlay_mount(int layers, const SandboxSpec *spec, Error *error);
