// Text to and from the base64 of HTTP's Basic scheme. The root helper never links this.
#pragma once

char *base64_encode(const char *text);
// NULL unless it is base64, with or without padding, of text with no NUL.
char *base64_decode(const char *encoded);
