// A secret whose `signing` is "aws". The client signs with the placeholder as its key ID, and the gateway signs the
// request again with the real key. A refusal has code 403.
#pragma once

#include "helper/gateway/fetch.h"
#include "helper/gateway/scrub.h"

// Whether the request is for such a secret: it is signed with the placeholder, or came to the secret's own address.
bool aws_claims(const Fetch *fetch);
// For a request that it claims. Judges all that the head says, and gives the request its secret and its path.
bool aws_admit(Fetch *fetch, Error *error);
// For any other request that no rule allows. Refuses it, with the reason, if it goes where such a secret does.
bool aws_check_unclaimed(const Fetch *fetch, Error *error);

// These two do nothing for a request that was not admitted here.
// Reads as much of the body as a signature covers, and refuses a call that hands out a key.
bool aws_judge_call(Fetch *fetch, Error *error);
// Gives the request a head that is signed with the real key.
bool aws_sign(Fetch *fetch, Error *error);

// Sends a refusal that an AWS client can print. False if the request is not for AWS.
bool aws_refuse(const Fetch *fetch, const Error *error);
// If the value is a credential for AWS, has the scrubber turn its secret parts into stars, so that a reply keeps its
// length.
void aws_scrub_value(Scrubber *scrubber, const char *value);
