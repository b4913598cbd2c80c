/* The command line: its options, how it is read, and the help text that describes it. */
#ifndef DV_CLI_OPTIONS_H
#define DV_CLI_OPTIONS_H

#include "cli/output/export.h"

typedef enum {
    OPTION_FILE,
    OPTION_DATE,
    OPTION_FROM,
    OPTION_SOURCE,
    OPTION_WITHOUT,
    OPTION_REREAD,
    OPTION_TAKE_OVER,
    OPTION_KEYS,
    OPTION_DRY_RUN,
    OPTION_DEEP,
    OPTION_CHECK,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_BEFORE,
    OPTION_BATCH,
    OPTION_LIMIT,
    OPTION_TARGET,
    OPTION_FORMAT,
    OPTION_ANALYZE,
    OPTION_OUTPUT,
    OPTION_QUERY,
    OPTION_CONNECT,
    OPTION_UNDO,
    /* Every command takes those from here on. */
    OPTION_CONFIG,
    OPTION_URL,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
} option_id;

#define TAKES(option) (1U << OPTION_##option)
#define ANY_NUMBER SIZE_MAX

typedef struct session session;

typedef struct {
    const char *name;
    bool (*handler)(session *s, dv_error *err);
    const char *usage; /* what follows the name */
    size_t least_operands;
    size_t most_operands;
    unsigned options; /* TAKES(...) | ... */
    const char *summary;
} command_row;

typedef struct {
    const command_row *items;
    size_t count;
} command_table;

typedef struct {
    const command_row *command; /* NULL only with --help or --version */
    names operands;
    names values[OPTION_COUNT]; /* each has been checked for its kind; a flag's is empty */
} command_line;

/* Call it once. Mistakes are DV_USAGE. After one, `out` still tells whether --json was given. */
bool options_read(arena *a, command_table known, int argc, char **argv, command_line *out,
                  dv_error *err);

bool options_have(const command_line *args, option_id id);

/* NULL, 0 and NO_INSTANT if the option is absent. */
const char *options_text(const command_line *args, option_id id);
int64_t options_number(const command_line *args, option_id id);
instant options_date(const command_line *args, option_id id);
export_format options_format(const command_line *args);

/* For an option that is a date only to some commands. */
bool options_check_date(const command_line *args, option_id id, dv_error *err);

/* A whole number above zero; 0 for any other text. */
int64_t options_parse_number(const char *text);

/* A DV_USAGE for a word that is none of the choices, with the nearest one as its hint. */
bool options_refuse(arena *a, const char *what, const char *word, names choices, dv_error *err);

/* Of one command, or with NULL of them all. */
const char *options_help(arena *a, command_table known, const command_row *c);

#endif
