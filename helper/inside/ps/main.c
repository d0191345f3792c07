// sandvault-ps is ps, pgrep or pkill in a macOS session, by the name of the link that starts it. The system's ps is
// set-ID, which Seatbelt never runs, and its pgrep asks a service that would show every user's processes.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "helper/inside/ps/pgrep.h"
#include "helper/inside/ps/ps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// The exit statuses of macOS's pgrep and pkill. Its ps has the first two, and uses the second for any failure.
enum { FOUND, NOT_FOUND, MISUSED, FAILED };

static const char *name;

// `usage` may be NULL.
static int fail(int status, const Error *error, const char *usage) {
    AUTO_FREE char *message = text_escape(error->message);
    fprintf(stderr, "%s: %s\n", name, message);
    if (usage)
        fprintf(stderr, "This is sandvault's %s, for the session's own processes. Usage: %s\n", name, usage);
    return status;
}

static int run_ps(char *const *words) {
    Error error = {0};
    AUTO(ps_options_free) PsOptions options = {0};
    if (!ps_parse(words, &options, &error))
        return fail(NOT_FOUND, &error, PS_USAGE);
    AUTO_PROCESS_TABLE ProcessTable table = {0};
    if (!process_table_read(&table, &error))
        return fail(NOT_FOUND, &error, NULL);
    AUTO_BUFFER Buffer listing = {0};
    size_t shown = ps_list(&options, &table, &listing);
    fputs(buffer_text(&listing), stdout);
    return shown > 0 ? FOUND : NOT_FOUND;
}

static void warn_of_missing_arguments(const ProcessTable *table) {
    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i].lacks_arguments) {
            fprintf(stderr, "%s: macOS withholds command lines here, so -f matches only each program's path\n", name);
            return;
        }
    }
}

static bool signal_process(const PgrepOptions *options, const Process *process) {
    if (options->is_long)
        printf("kill -%d %d\n", options->signal, process->pid);
    if (kill(process->pid, options->signal) == 0)
        return true;
    if (errno != ESRCH)
        fprintf(stderr, "%s: cannot signal %d: %s\n", name, process->pid, strerror(errno));
    return false;
}

static void print_process(const PgrepOptions *options, const Process *process, bool is_first) {
    printf("%s%d", is_first ? "" : options->delimiter, process->pid);
    if (!options->is_long)
        return;
    AUTO_FREE char *subject = text_escape(pgrep_subject(options, process));
    printf(" %s", subject);
}

static int run_pgrep(char *const *words, bool is_pkill) {
    Error error = {0};
    AUTO(pgrep_options_free) PgrepOptions options = {.is_pkill = is_pkill};
    if (!pgrep_parse(words, &options, &error))
        return fail(MISUSED, &error, is_pkill ? PKILL_USAGE : PGREP_USAGE);
    AUTO_PROCESS_TABLE ProcessTable table = {0};
    if (!process_table_read(&table, &error))
        return fail(FAILED, &error, NULL);
    AUTO_FREE bool *chosen = memory_allocate(table.count + 1, sizeof *chosen);
    if (!pgrep_choose(&options, &table, chosen, &error))
        return fail(MISUSED, &error, NULL);
    if (options.matches_arguments)
        warn_of_missing_arguments(&table);
    bool prints = !is_pkill && !options.is_quiet;
    size_t found = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!chosen[i])
            continue;
        if (is_pkill && !signal_process(&options, &table.items[i]))
            continue;
        if (prints)
            print_process(&options, &table.items[i], found == 0);
        found++;
    }
    if (prints && found > 0)
        putchar('\n');
    return found > 0 ? FOUND : NOT_FOUND;
}

int main(int argc, char **argv) {
    if (argc < 1)
        return FAILED;
    name = path_name(argv[0]);
    bool is_pkill = strcmp(name, "pkill") == 0;
    if (is_pkill || strcmp(name, "pgrep") == 0)
        return run_pgrep(argv + 1, is_pkill);
    return run_ps(argv + 1);
}
