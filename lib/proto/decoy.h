// What `sandvault verify` and its probe agree on.
#pragma once

// What each decoy holds or answers. The probe looks for it, so that reaching something else by the same name does not
// count.
#define DECOY_MARK "sandvault-decoy"
#define DECOY_VARIABLE "VERIFY_DECOY"
// No name server knows a name in .invalid (RFC 2606), but for the decoy.
#define DECOY_HOST "sandvault-decoy.invalid"
// The variables that hold a key, and the URL at which to use it.
#define DECOY_KEY_VARIABLE "VERIFY_KEY"
#define DECOY_URL_VARIABLE "VERIFY_URL"

// `sandvault-probe act VERB PATH TEXT ...` plays the agent: see helper/inside/probe/acts.c. It prints a line for each
// of these: as it begins, for each act that fails, with the reason, and at its end.
#define DECOY_ACT "act"
#define DECOY_BEGUN "probe: begun"
#define DECOY_REFUSED "probe: refused: "
#define DECOY_DONE "probe: done"
