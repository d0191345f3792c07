// Terminal output, and text that is shown to a person. What the filter passes is checked against a grammar that is
// written here a second time, as a regular expression.
#include <regex.h>

#include "cli/tty/clipboard.h"
#include "cli/tty/escapes.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

#define TEXT "[^\001-\037]*"
#define OSC                                                                                                            \
    "](0*[012](;" TEXT ")?|0*(4|1[0-9]);[a-zA-Z0-9#:/. ;?]+|0*8;[^;]*;(https?://" TEXT                                 \
    ")?|0*9(;4;[0-9;]*|;[^0-9]" TEXT "|;)?|0*22(;[a-zA-Z_-]*)?|0*52;[cpqs0-7]*;[a-zA-Z0-9+/=]*|0*99;[^?;]*;" TEXT      \
    "|(104|11[0-9])(;[0-9;]*)?|"                                                                                       \
    "133;[A-D][0-9;]*|777;notify;" TEXT ")"
#define CSI                                                                                                            \
    "\\[([0-9;:]*m|[0-9;]*([@A-MPSTXZ`abdefgrs]| [@Aq]|\\$[pxz])|u|!p|3?4[hl]|0?c|[56]n|(1[468]|2[23][;012]*)t|"       \
    "\\?([0-9;]+[hl]|[0-9]*([JK]|\\$p)|[018]c|(6|996)n|4m|u)|>(4[;0-3]*m|0?[cq])|[<=>][0-9;]*u)"
#define KNOWN                                                                                                          \
    "^\033([78DEMHcg=>]|#[3-8]|[()][0ABU]|%G|" CSI "|" OSC "(\a|\033\\\\)|"                                            \
    "P(\\$q(m|r| q)|\\+q[0-9a-fA-F;]+|tmux;\033\033" OSC "(\a|\033\033\\\\))\033\\\\)"

static void require_known(const Buffer *output) {
    static regex_t known;
    if (!known.re_nsub)
        fuzz_require(regcomp(&known, KNOWN, REG_EXTENDED) == 0);
    for (size_t at = 0; at < output->length;) {
        uint32_t code = (unsigned char)output->data[at];
        size_t width = text_decode(output->data + at, output->length - at, &code);
        fuzz_require(code < 0x80 || code > 0x9f);
        fuzz_require(code == '\0' || code == '\033' || code >= ' ' || (code >= '\a' && code <= '\017'));
        at += width ? width : 1;
    }
    const char *at = buffer_text(output), *end = at + output->length;
    while ((at = memchr(at, '\033', (size_t)(end - at)))) {
        regmatch_t match;
        fuzz_require(regexec(&known, at, 1, &match, 0) == 0);
        at += match.rm_eo;
    }
}

static void filter_in_pieces(const void *data, size_t size, size_t piece, Buffer *output) {
    Escapes escapes = {.is_interactive = true};
    for (size_t at = 0; at < size; at += piece) {
        AUTO_BUFFER Buffer bytes = {0};
        buffer_append(&bytes, (const char *)data + at, size - at < piece ? size - at : piece);
        escapes_filter(&escapes, &bytes);
        buffer_append(output, bytes.data, bytes.length);
    }
    escapes_end(&escapes, output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer bytes = {0};
    buffer_append(&bytes, data, size);
    AUTO_FREE char *escaped = text_escape(bytes.data);
    for (const char *at = escaped; *at; at++)
        fuzz_require((unsigned char)*at >= ' ' && *at != 0x7f);

    AUTO_BUFFER Buffer whole = {0};
    AUTO_BUFFER Buffer split = {0};
    AUTO_BUFFER Buffer again = {0};
    filter_in_pieces(data, size, size, &whole);
    require_known(&whole);
    filter_in_pieces(data, size, 1 + size % 5, &split);
    fuzz_require(text_buffers_equal(&whole, &split));
    // With --host and attach, output passes two filters. The second takes nothing away, not even the first's resets.
    filter_in_pieces(whole.data, whole.length, whole.length, &again);
    fuzz_require(again.length >= whole.length && memcmp(buffer_text(&again), buffer_text(&whole), whole.length) == 0);

    clipboard_filter(&(ClipboardFilter){0}, &bytes);
    fuzz_require(!memmem(bytes.data, bytes.length, "\033]52;c", 6));
    return 0;
}
