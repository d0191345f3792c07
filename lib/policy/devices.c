#include "lib/policy/devices.h"

#include <fnmatch.h>

// Those for computing. None of them shows the screen, as /dev/dri/card0 and /dev/nvidia-modeset can.
const char *const devices_of_gpu[] = {
    "/dev/dri/renderD[0-9]*", // Intel, AMD and others, for Vulkan, OpenCL and video
    "/dev/kfd",               // AMD's ROCm
    "/dev/nvidia[0-9]*",      // CUDA
    "/dev/nvidiactl",         // the same
    "/dev/nvidia-uvm*",       // the same
    "/dev/dxg",               // any GPU under WSL
    NULL,
};

bool devices_are_allowed(const Policy *policy, const char *path) {
    if (rules_find(&policy->files.devices, path))
        return true;
    for (const char *const *pattern = devices_of_gpu; policy->gpu.number && *pattern; pattern++)
        if (fnmatch(*pattern, path, FNM_PATHNAME) == 0)
            return true;
    return false;
}
