#include "helper/inside/ps/pgrep.h"

#include <regex.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/units.h"

#define SHARED_LETTERS "afilnovxP:g:t:U:u:"
#define SIGNAL(name)                                                                                                   \
    { #name, SIG##name }

static const struct {
    const char *name;
    int number;
} signals[] = {
    SIGNAL(HUP),  SIGNAL(INT),  SIGNAL(QUIT), SIGNAL(ILL),   SIGNAL(TRAP), SIGNAL(ABRT), SIGNAL(KILL),
    SIGNAL(BUS),  SIGNAL(SEGV), SIGNAL(PIPE), SIGNAL(ALRM),  SIGNAL(TERM), SIGNAL(STOP), SIGNAL(TSTP),
    SIGNAL(CONT), SIGNAL(CHLD), SIGNAL(USR1), SIGNAL(WINCH), SIGNAL(USR2),
};

// Takes "9", "KILL" or "sigkill".
static bool parse_signal(const char *text, int *signal) {
    uint64_t number = 0;
    if (units_parse_count(text, 0, NSIG - 1, &number, &(Error){0})) {
        *signal = (int)number;
        return true;
    }
    if (strncasecmp(text, "SIG", strlen("SIG")) == 0)
        text += strlen("SIG");
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (strcasecmp(text, signals[i].name) == 0) {
            *signal = signals[i].number;
            return true;
        }
    }
    return false;
}

static bool take_option(PgrepOptions *options, char letter, const char *value, Error *error) {
    bool *const switches[] = {
        ['a'] = &options->takes_ancestors, ['f'] = &options->matches_arguments, ['i'] = &options->ignores_case,
        ['l'] = &options->is_long,         ['n'] = &options->takes_newest,      ['o'] = &options->takes_oldest,
        ['q'] = &options->is_quiet,        ['v'] = &options->is_inverse,        ['x'] = &options->is_exact,
    };
    switch (letter) {
    case 'd':
        options->delimiter = value;
        return true;
    case 'P':
        return selection_add(&options->selection, BY_PARENT, value, error);
    case 'g':
        return selection_add(&options->selection, BY_GROUP, value, error);
    case 't':
        return selection_add(&options->selection, BY_TERMINAL, value, error);
    case 'u':
    case 'U':
        return selection_add(&options->selection, BY_USER, value, error);
    default:
        *switches[(int)letter] = true;
        return true;
    }
}

static bool take_options(PgrepOptions *options, OptionReader *reader, Error *error) {
    const char *known = options->is_pkill ? SHARED_LETTERS : SHARED_LETTERS "d:q";
    while (options_remain(reader)) {
        bool starts_word = reader->cluster == reader->words[-1] + 1;
        if (options->is_pkill && starts_word && parse_signal(reader->cluster, &options->signal)) {
            reader->cluster = NULL;
            continue;
        }
        char letter = '\0';
        const char *value = NULL;
        if (!options_next(reader, known, &letter, &value, error))
            return false;
        if (!take_option(options, letter, value, error))
            return false;
    }
    return true;
}

bool pgrep_parse(char *const *words, PgrepOptions *options, Error *error) {
    options->signal = SIGTERM;
    options->delimiter = "\n";
    OptionReader reader = {.words = words};
    if (!take_options(options, &reader, error))
        return false;
    for (char *const *word = reader.words; *word; word++) {
        // macOS's own would take the -9 of `pkill -f server -9` for a second pattern, and signal all that it matches.
        if (word > reader.words && (*word)[0] == '-')
            return error_set(error, "%s must come before the pattern", *word);
        if (!(*word)[0])
            return error_set(error, "the pattern is empty");
        list_add(&options->patterns, *word);
    }
    if (options->takes_newest && options->takes_oldest)
        return error_set(error, "-n and -o cannot be used together");
    bool takes_one = options->takes_newest || options->takes_oldest;
    if (!takes_one && options->patterns.count == 0 && selection_count(&options->selection) == 0)
        return error_set(error, "give a pattern, or an option that chooses processes");
    return true;
}

const char *pgrep_subject(const PgrepOptions *options, const Process *process) {
    return options->matches_arguments ? process->command_line : path_name(process->program);
}

static bool choose_matches(const PgrepOptions *options, const char *pattern, const ProcessTable *table, bool *chosen,
                           Error *error) {
    regex_t regex;
    int failure = regcomp(&regex, pattern, REG_EXTENDED | (options->ignores_case ? REG_ICASE : 0));
    if (failure != 0) {
        char reason[256];
        regerror(failure, &regex, reason, sizeof reason);
        return error_set(error, "'%s' is not a regular expression: %s", pattern, reason);
    }
    for (size_t i = 0; i < table->count; i++) {
        const char *subject = pgrep_subject(options, &table->items[i]);
        regmatch_t match;
        if (regexec(&regex, subject, 1, &match, 0) != 0)
            continue;
        if (!options->is_exact || (match.rm_so == 0 && !subject[match.rm_eo]))
            chosen[i] = true;
    }
    regfree(&regex);
    return true;
}

static bool is_ancestor(const ProcessTable *table, const Process *process) {
    pid_t pid = getppid();
    // The table was not read in one instant, so its parents could form a loop.
    for (size_t generation = 0; generation < table->count && pid != process->pid; generation++) {
        size_t i = 0;
        while (i < table->count && table->items[i].pid != pid)
            i++;
        if (i == table->count)
            return false;
        pid = table->items[i].parent;
    }
    return pid == process->pid;
}

// The ancestors are the agent, and the shell whose command line holds the very pattern.
static bool is_spared(const PgrepOptions *options, const ProcessTable *table, const Process *process) {
    if (process->is_guest || process->pid == getpid())
        return true;
    return !options->takes_ancestors && is_ancestor(table, process);
}

static void keep_newest_or_oldest(const PgrepOptions *options, const ProcessTable *table, bool *chosen) {
    const Process *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const Process *process = &table->items[i];
        if (chosen[i] && (!best || (process->started_us >= best->started_us) == options->takes_newest))
            best = process;
    }
    for (size_t i = 0; i < table->count; i++)
        chosen[i] = &table->items[i] == best;
}

bool pgrep_choose(const PgrepOptions *options, const ProcessTable *table, bool *chosen, Error *error) {
    for (size_t i = 0; i < table->count; i++)
        chosen[i] = options->patterns.count == 0;
    for (size_t i = 0; i < options->patterns.count; i++)
        if (!choose_matches(options, options->patterns.items[i], table, chosen, error))
            return false;
    for (size_t i = 0; i < table->count; i++) {
        const Process *process = &table->items[i];
        bool meets_all = selection_count_met(&options->selection, process) == selection_count(&options->selection);
        bool matches = chosen[i] && meets_all;
        chosen[i] = matches != options->is_inverse && !is_spared(options, table, process);
    }
    if (options->takes_newest || options->takes_oldest)
        keep_newest_or_oldest(options, table, chosen);
    return true;
}

void pgrep_options_free(PgrepOptions *options) {
    selection_free(&options->selection);
    list_free(&options->patterns);
}
