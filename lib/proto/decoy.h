// What `sandvault verify` and its probe agree on.
#pragma once

// What each decoy holds or answers. The probe looks for it, so that reaching something else by the same name does not
// count.
#define DECOY_MARK "sandvault-decoy"
#define DECOY_VARIABLE "VERIFY_DECOY"
