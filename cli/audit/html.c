#include "cli/audit/html.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

static void print_text(FILE *page, const char *text) {
    AUTO_FREE char *visible = text_escape(text);
    for (const char *at = visible; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(page, "&#%d;", *at);
        else
            fputc(*at, page);
    }
}

void html_print(FILE *page, const char *markup, ...) {
    va_list arguments;
    va_start(arguments, markup);
    for (const char *at = markup; *at; at++) {
        if (*at != '%') {
            fputc(*at, page);
            continue;
        }
        at++;
        if (*at == '%') {
            fputc('%', page);
        } else if (*at == 's') {
            print_text(page, va_arg(arguments, const char *));
        } else if (text_starts_with(at, "lld")) {
            fprintf(page, "%lld", va_arg(arguments, long long));
            at += 2;
        } else if (text_starts_with(at, ".2f")) {
            fprintf(page, "%.2f", va_arg(arguments, double));
            at += 2;
        } else {
            abort();
        }
    }
    va_end(arguments);
}

void html_print_count(FILE *page, long long count) {
    if (count >= 1000)
        html_print_count(page, count / 1000);
    fprintf(page, count >= 1000 ? ",%03lld" : "%lld", count % 1000);
}

void html_print_time(FILE *page, const char *time) {
    AUTO_FREE char *shown = string_format("%.10s %.8s", time, strlen(time) > 11 ? time + 11 : "");
    html_print(page, "<time>%s</time>", shown);
}
