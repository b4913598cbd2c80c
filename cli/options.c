/* getopt_long sorts the words into options and operands, wherever they stand. The first operand
 * names the command, and the rest is checked against its row. */
#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/output/humanize.h"
#include "common/base/address.h"

enum { LONGEST_NUMBER = 18, LISTED_CHOICES = 30 };

typedef enum { TAKES_NOTHING, TAKES_TEXT, TAKES_NUMBER, TAKES_DATE, TAKES_FORMAT } option_kind;

typedef struct {
    const char *name;
    char letter;
    option_kind kind;
    const char *value;
    const char *help;
    bool repeats;
} option_row;

static const option_row OPTIONS[OPTION_COUNT] = {
    [OPTION_FILE] = {"--file", 0, TAKES_TEXT, "PATH",
                     "load this file into the source; - is standard input", false},
    [OPTION_DATE] = {"--date", 0, TAKES_DATE, "DATE",
                     "the extract date of that file, or of what is fetched", false},
    [OPTION_FROM] = {"--from", 0, TAKES_TEXT, "X", "a batch id, an extract date or \"start\"",
                     false},
    [OPTION_SOURCE] = {"--source", 0, TAKES_TEXT, "SOURCE", "only this source; may be repeated",
                       true},
    [OPTION_WITHOUT] = {"--without", 0, TAKES_NUMBER, "N",
                        "leave batch N out for good; may be repeated", true},
    [OPTION_REREAD] = {"--reread", 0, TAKES_NOTHING, "",
                       "read old files with today's settings, where those have changed", false},
    [OPTION_TAKE_OVER] = {"--take-over", 0, TAKES_NOTHING, "",
                          "follow an archive that another database has taken over", false},
    [OPTION_KEYS] = {"--keys", 0, TAKES_TEXT, "FILE", "a key on each line; - is standard input",
                     false},
    [OPTION_DEEP] = {"--deep", 0, TAKES_NOTHING, "",
                     "also rebuild from the archive, and compare every row", false},
    [OPTION_CHECK] = {"--check", 0, TAKES_NOTHING, "",
                      "exit with 3 if a source needs attention or is overdue", false},
    [OPTION_DRY_RUN] = {"--dry-run", 0, TAKES_NOTHING, "",
                        "show what would happen and change nothing", false},
    [OPTION_SINCE] = {"--since", 0, TAKES_TEXT, "X",
                      "history: a day or time (UTC); changes: the last cursor", false},
    [OPTION_UNTIL] = {"--until", 0, TAKES_DATE, "DATE",
                      "only what ran up to and on this day or time (UTC)", false},
    [OPTION_BEFORE] = {"--before", 0, TAKES_DATE, "DATE",
                       "the first extract date to keep, in place of keep_archive", false},
    [OPTION_BATCH] = {"--batch", 0, TAKES_NUMBER, "N", "the batch with this id", false},
    [OPTION_LIMIT] = {"--limit", 0, TAKES_NUMBER, "N", "at most N runs and N batches (20)", false},
    [OPTION_TARGET] = {"--target", 0, TAKES_TEXT, "TABLE", "only this target, such as sat_customer",
                       false},
    [OPTION_FORMAT] = {"--format", 0, TAKES_FORMAT, "FORMAT",
                       "text, jsonl, csv (for spreadsheets) or raw-csv (exact)", false},
    [OPTION_ANALYZE] = {"--analyze", 0, TAKES_NOTHING, "",
                        "show measured plans, not estimated ones", false},
    [OPTION_OUTPUT] = {"--output", 'o', TAKES_TEXT, "PATH",
                       "where the result goes; for a file, - is standard output", false},
    [OPTION_QUERY] = {"--query", 0, TAKES_TEXT, "SQL", "the SELECT that gives the history", false},
    [OPTION_CONNECT] = {"--connect", 0, TAKES_TEXT, "URL",
                        "the database to run it on; else the warehouse", false},
    [OPTION_UNDO] = {"--undo", 0, TAKES_NOTHING, "", "take the imports of these targets back",
                     false},
    [OPTION_CONFIG] = {"--config", 'c', TAKES_TEXT, "FILE", "the config file (dvload.ini)", false},
    [OPTION_URL] = {"--url", 0, TAKES_TEXT, "URL",
                    "the warehouse; else DVLOAD_URL, the config, a private server", false},
    [OPTION_JSON] = {"--json", 0, TAKES_NOTHING, "", "write the result as one JSON object", false},
    [OPTION_HELP] = {"--help", 'h', TAKES_NOTHING, "", "show this help", false},
    [OPTION_VERSION] = {"--version", 'V', TAKES_NOTHING, "", "show the version", false},
};

static const char *FORMAT_NAMES[] = {"text", "jsonl", "csv", "raw-csv"};
static const names FORMATS = {FORMAT_NAMES, COUNT_OF(FORMAT_NAMES)};

bool options_have(const command_line *args, option_id id)
{
    return args->values[id].count > 0;
}

const char *options_text(const command_line *args, option_id id)
{
    return options_have(args, id) ? args->values[id].items[0] : NULL;
}

int64_t options_parse_number(const char *text)
{
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits > 0 && digits <= LONGEST_NUMBER && !text[digits] ? strtoll(text, NULL, 10) : 0;
}

int64_t options_number(const command_line *args, option_id id)
{
    return options_parse_number(options_text(args, id));
}

instant options_date(const command_line *args, option_id id)
{
    return clock_parse(options_text(args, id));
}

export_format options_format(const command_line *args)
{
    if (options_have(args, OPTION_JSON))
        return FORMAT_JSON;
    const size_t format = names_find(FORMATS, options_text(args, OPTION_FORMAT));
    return format == NOT_FOUND ? FORMAT_TEXT : (export_format)format;
}

bool options_refuse(arena *a, const char *what, const char *word, names choices, dv_error *err)
{
    error_set(err, DV_USAGE, "unknown %s \"%s\"", what, word);
    const char *nearest = humanize_nearest(word, choices);
    if (nearest)
        return error_hint(err, "Did you mean \"%s\"?", nearest);
    if (choices.count == 0)
        return false;
    return error_hint(err, "Choose from: %s.", humanize_list(a, choices, LISTED_CHOICES));
}

/* Most words may be quoted in a message, and so may hold no password. */
static bool check_not_secret(const char *word, dv_error *err)
{
    if (strncasecmp(word, "postgres", strlen("postgres")) != 0 && !address_check(word, err))
        return false;
    if ((address_is_remote(word) || !strstr(word, "://")) && !strcasestr(word, "password="))
        return true;
    error_set(err, DV_USAGE, "a database URL stands where none is expected");
    return error_hint(err, "Put it after --url, or in DVLOAD_URL.");
}

static bool check_date(const option_row *o, const char *value, dv_error *err)
{
    if (clock_parse(value) != NO_INSTANT)
        return true;
    error_set(err, DV_USAGE, "option \"%s\" takes a date, not \"%s\"", o->name, value);
    return error_hint(err, "Write 2026-01-31, or 2026-01-31T18:30:00 for a time in UTC.");
}

bool options_check_date(const command_line *args, option_id id, dv_error *err)
{
    if (!options_have(args, id))
        return true;
    return check_date(&OPTIONS[id], options_text(args, id), err);
}

static bool check_value(arena *a, const option_row *o, const char *value, dv_error *err)
{
    if (!value || !*value)
        return error_set(err, DV_USAGE, "option \"%s\" needs a value: %s %s", o->name, o->name,
                         o->value);
    const bool is_never_shown =
        o == &OPTIONS[OPTION_URL] || o == &OPTIONS[OPTION_CONNECT] || o == &OPTIONS[OPTION_QUERY];
    if (!is_never_shown && !check_not_secret(value, err))
        return false;
    if (o->kind == TAKES_NUMBER && options_parse_number(value) == 0)
        return error_set(err, DV_USAGE, "option \"%s\" takes a whole number above 0, not \"%s\"",
                         o->name, value);
    if (o->kind == TAKES_DATE)
        return check_date(o, value, err);
    if (o->kind == TAKES_FORMAT && !names_have(FORMATS, value))
        return options_refuse(a, "format", value, FORMATS, err);
    return true;
}

static bool refuse_option(arena *a, const char *word, dv_error *err)
{
    const char *name = arena_copy_bytes(a, word, strcspn(word, "=:"));
    names choices = {0};
    for (option_id id = 0; id < OPTION_COUNT; id++)
        names_add(a, &choices, OPTIONS[id].name + 2);
    const char *nearest = humanize_nearest(name + strspn(name, "-"), choices);
    error_set(err, DV_USAGE, "unknown option \"%s\"", name);
    if (nearest)
        return error_hint(err, "Did you mean \"--%s\"?", nearest);
    return error_hint(err, "\"dvload help COMMAND\" lists a command's options.");
}

/* getopt_long would also take "--js" for --json, "-hV" for two options, and "-config" for -c with
 * the value "onfig". dvload does not: a value that is joined to its letter must look like
 * a path. */
static bool is_spelled_out(const option_row *o, const char *word)
{
    const size_t length = strcspn(word, "=");
    if (word[1] == '-')
        return length == strlen(o->name);
    if (word[1] != o->letter)
        return false;
    return length == 2 || (o->kind != TAKES_NOTHING && word[2] != '-' && strpbrk(word, "./"));
}

/* `id` is OPTION_COUNT if getopt_long knows no option that is spelled `word`. */
static bool add_option(arena *a, option_id id, const char *word, const char *value,
                       command_line *out, dv_error *err)
{
    if (id == OPTION_COUNT || !is_spelled_out(&OPTIONS[id], word))
        return refuse_option(a, word, err);
    const option_row *o = &OPTIONS[id];
    if (o->kind == TAKES_NOTHING) {
        names_add(a, &out->values[id], "");
        if (strchr(word, '='))
            return error_set(err, DV_USAGE, "option \"%s\" takes no value", o->name);
        return true;
    }
    if (word[1] != '-' && word[2] == '=')
        value = word + strlen("-c=");
    if (!check_value(a, o, value, err))
        return false;
    if (options_have(out, id) && !o->repeats)
        return error_set(err, DV_USAGE, "option \"%s\" is given twice", o->name);
    names_add(a, &out->values[id], value);
    return true;
}

/* What getopt_long returns for an option. */
static int code_of(option_id id)
{
    return OPTIONS[id].letter ? OPTIONS[id].letter : UCHAR_MAX + 1 + (int)id;
}

static option_id option_with_code(int code)
{
    option_id id = 0;
    while (id < OPTION_COUNT && code_of(id) != code)
        id++;
    return id;
}

/* Fills in getopt_long's table, and returns its string of letters. "-:" has it return operands in
 * their order, and print no messages. */
static const char *describe_to_getopt(arena *a, struct option *table)
{
    buffer letters = {0};
    buffer_add_text(&letters, "-:");
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        const option_row *o = &OPTIONS[id];
        const bool has_value = o->kind != TAKES_NOTHING;
        table[id] = (struct option){o->name + 2, has_value ? required_argument : no_argument, NULL,
                                    code_of(id)};
        if (o->letter)
            buffer_printf(&letters, "%c%s", o->letter, has_value ? ":" : "");
    }
    return buffer_finish(&letters, a);
}

/* A query may open with an SQL comment, which looks like an option. */
static bool is_query(const char *word)
{
    return strncmp(word, "-- ", 3) == 0 || strchr(word, '\n');
}

/* It goes on after the first mistake, to find out whether --json is given. */
static bool scan_words(arena *a, int argc, char **argv, command_line *out, dv_error *err)
{
    enum { CODE_OPERAND = 1 };
    struct option table[OPTION_COUNT + 1] = {0};
    const char *letters = describe_to_getopt(a, table);
    bool ok = true;
    while (optind < argc) {
        const char *word = argv[optind];
        if (is_query(word)) {
            names_add(a, &out->operands, argv[optind++]);
            continue;
        }
        int code = getopt_long(argc, argv, letters, table, NULL);
        if (code == -1)
            break;
        const char *value = optarg;
        if (code == CODE_OPERAND) {
            names_add(a, &out->operands, value);
            continue;
        }
        if (code == '?' || code == ':')
            code = optopt;
        /* In "--batch --json" the value is missing, and --json is the next option. */
        if (value && value == argv[optind - 1] && strncmp(value, "--", 2) == 0 &&
            !is_query(value)) {
            value = NULL;
            optind--;
        }
        dv_error later;
        if (!add_option(a, option_with_code(code), word, value, out, ok ? err : &later))
            ok = false;
    }
    /* What follows "--". */
    while (optind < argc)
        names_add(a, &out->operands, argv[optind++]);
    return ok;
}

static const char *take_operand(command_line *args)
{
    args->operands.count--;
    return *args->operands.items++;
}

static bool find_command(arena *a, command_table known, command_line *out, dv_error *err)
{
    const char *word = take_operand(out);
    names choices = {0};
    for (size_t i = 0; i < known.count; i++)
        names_add(a, &choices, known.items[i].name);
    const size_t found = names_find(choices, word);
    if (!check_not_secret(word, err))
        return false;
    if (found == NOT_FOUND)
        return options_refuse(a, "command", word, choices, err);
    out->command = &known.items[found];
    return true;
}

static bool check_command(const command_line *args, dv_error *err)
{
    const command_row *c = args->command;
    const names operands = args->operands;
    for (size_t i = 0; i < operands.count; i++) {
        /* A query may hold a URL, but must not be one. */
        const bool is_sql =
            i == 0 && text_equal(c->name, "sql") && strncmp(operands.items[0], "postgres", 8) != 0;
        if (!is_sql && !check_not_secret(operands.items[i], err))
            return false;
    }
    option_id foreign = 0;
    while (foreign < OPTION_CONFIG && (!options_have(args, foreign) || c->options & 1U << foreign))
        foreign++;
    if (foreign < OPTION_CONFIG)
        error_set(err, DV_USAGE, "\"%s\" has no option \"%s\"", c->name, OPTIONS[foreign].name);
    else if (operands.count > c->most_operands)
        error_set(err, DV_USAGE, "too many arguments for \"%s\", from \"%s\" on", c->name,
                  operands.items[c->most_operands]);
    else if (operands.count < c->least_operands)
        error_set(err, DV_USAGE, "\"%s\" needs an argument", c->name);
    else if (options_have(args, OPTION_JSON) && options_have(args, OPTION_FORMAT))
        error_set(err, DV_USAGE, "cannot use \"--json\" together with \"--format\"");
    else
        return true;
    return error_hint(err, "Write: dvload %s%s%s. \"dvload help %s\" says more.", c->name,
                      *c->usage ? " " : "", c->usage, c->name);
}

bool options_read(arena *a, command_table known, int argc, char **argv, command_line *out,
                  dv_error *err)
{
    *out = (command_line){0};
    if (!scan_words(a, argc, argv, out, err))
        return false;
    if (out->operands.count > 0 && text_equal(out->operands.items[0], "help"))
        names_add(a, &out->values[OPTION_HELP], take_operand(out));
    if (out->operands.count > 0 && !find_command(a, known, out, err))
        return false;
    if (options_have(out, OPTION_HELP) || options_have(out, OPTION_VERSION))
        return true;
    if (out->command)
        return check_command(out, err);
    error_set(err, DV_USAGE, "no command is given");
    return error_hint(err,
                      "\"dvload --help\" lists the commands. Start with \"dvload init FILE\".");
}

static void add_options(buffer *out, arena *a, const char *heading, unsigned wanted)
{
    if (wanted)
        buffer_printf(out, "\n%s:\n", heading);
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        const option_row *o = &OPTIONS[id];
        if (wanted & 1U << id)
            buffer_printf(out, "  %-4s%-17s%s\n",
                          o->letter ? arena_printf(a, "-%c,", o->letter) : "",
                          arena_printf(a, "%s %s", o->name, o->value), o->help);
    }
}

const char *options_help(arena *a, command_table known, const command_row *c)
{
    buffer out = {0};
    if (c) {
        buffer_printf(&out, "Usage: dvload %s%s%s [OPTION...]\n\n  %s\n", c->name,
                      *c->usage ? " " : "", c->usage, c->summary);
        add_options(&out, a, "Options", c->options);
    } else {
        buffer_add_text(&out,
                        "dvload lands daily extracts in PostgreSQL and keeps their history.\n\n"
                        "Usage: dvload COMMAND [ARGUMENT...] [OPTION...]\n\nCommands:\n");
        for (size_t i = 0; i < known.count; i++)
            buffer_printf(&out, "  %-10s%s\n", known.items[i].name, known.items[i].summary);
        buffer_printf(&out, "  %-10s%s\n", "help", "show a command's arguments and options");
    }
    add_options(&out, a, "Options of every command", ~0U << OPTION_CONFIG);
    buffer_add_text(&out,
                    "\nExit codes: 0 done, 1 failure, 2 usage or config, 3 a batch is held.\n");
    return buffer_finish(&out, a);
}
