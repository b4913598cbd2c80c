/* Words become options and operands first, wherever they stand; then the first operand names the
 * command, and the rest is checked against its row. */
#include "cli/options.h"

#include <stdlib.h>

#include "cli/output/humanize.h"

enum { LONGEST_NUMBER = 18, LISTED_CHOICES = 30 };

typedef enum { TAKES_NOTHING, TAKES_TEXT, TAKES_NUMBER, TAKES_DATE, TAKES_FORMAT } option_kind;

typedef struct {
    const char *name;
    char letter;
    option_kind kind;
    const char *value;
    const char *help;
    bool repeats;
} option;

static const option OPTIONS[OPTION_COUNT] = {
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
    [OPTION_DEEP] = {"--deep", 0, TAKES_NOTHING, "",
                     "also rebuild from the archive, and compare every row", false},
    [OPTION_CHECK] = {"--check", 0, TAKES_NOTHING, "",
                      "exit with 3 if a source needs attention or is overdue", false},
    [OPTION_DRY_RUN] = {"--dry-run", 0, TAKES_NOTHING, "",
                        "show what would happen and change nothing", false},
    [OPTION_SINCE] = {"--since", 0, TAKES_DATE, "DATE",
                      "only what ran on or after this day or time (UTC)", false},
    [OPTION_UNTIL] = {"--until", 0, TAKES_DATE, "DATE",
                      "only what ran up to and on this day or time (UTC)", false},
    [OPTION_BATCH] = {"--batch", 0, TAKES_NUMBER, "N", "the batch with this id", false},
    [OPTION_LIMIT] = {"--limit", 0, TAKES_NUMBER, "N", "at most N runs and N batches (20)", false},
    [OPTION_TARGET] = {"--target", 0, TAKES_TEXT, "TABLE", "only this target, such as sat_customer",
                       false},
    [OPTION_FORMAT] = {"--format", 0, TAKES_FORMAT, "FORMAT",
                       "text, jsonl, csv (for spreadsheets) or raw-csv (exact)", false},
    [OPTION_ANALYZE] = {"--analyze", 0, TAKES_NOTHING, "",
                        "show measured plans, not estimated ones", false},
    [OPTION_OUTPUT] = {"--output", 'o', TAKES_TEXT, "FILE",
                       "where the page goes; - is standard output", false},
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

/* Any word but the value of --url may be quoted in a message, so none may hold a password. */
static bool check_not_secret(const char *word, dv_error *err)
{
    if (!strstr(word, "://") && !strcasestr(word, "password="))
        return true;
    error_set(err, DV_USAGE, "a database URL stands where none is expected");
    return error_hint(err, "Put it after --url, or in DVLOAD_URL.");
}

static bool check_value(arena *a, const option *o, const char *value, dv_error *err)
{
    if (!value || !*value)
        return error_set(err, DV_USAGE, "option \"%s\" needs a value: %s %s", o->name, o->name,
                         o->value);
    if (o != &OPTIONS[OPTION_URL] && !check_not_secret(value, err))
        return false;
    if (o->kind == TAKES_NUMBER && options_parse_number(value) == 0)
        return error_set(err, DV_USAGE, "option \"%s\" takes a whole number above 0, not \"%s\"",
                         o->name, value);
    if (o->kind == TAKES_DATE && clock_parse(value) == NO_INSTANT) {
        error_set(err, DV_USAGE, "option \"%s\" takes a date, not \"%s\"", o->name, value);
        return error_hint(err, "Write 2026-01-31, or 2026-01-31T18:30:00 for a time in UTC.");
    }
    if (o->kind == TAKES_FORMAT && !names_have(FORMATS, value))
        return options_refuse(a, "format", value, FORMATS, err);
    return true;
}

/* An option is "--name", "--name=value", "-x" or "-xvalue". */
static option_id find_option(const char *word, const char **value)
{
    const size_t length = strcspn(word, "=");
    option_id id = 0;
    for (; id < OPTION_COUNT; id++) {
        const option *o = &OPTIONS[id];
        if (strlen(o->name) == length && strncmp(o->name, word, length) == 0) {
            *value = word[length] ? word + length + 1 : NULL;
            break;
        }
        if (word[1] == o->letter &&
            (length == 2 || (o->kind != TAKES_NOTHING && word[2] != '-' && strpbrk(word, "./")))) {
            *value = word[2] ? word + 2 + (word[2] == '=') : NULL;
            break;
        }
    }
    return id;
}

static bool refuse_option(arena *a, const char *word, dv_error *err)
{
    const char *name = arena_copy_bytes(a, word, strcspn(word, "=:"));
    names choices = {0};
    for (option_id id = 0; id < OPTION_COUNT; id++)
        names_add(a, &choices, OPTIONS[id].name + 2);
    const char *nearest = humanize_nearest(name + strspn(name, "-"), choices);
    error_set(err, DV_USAGE, "unknown option \"%s\"", name);
    return nearest ? error_hint(err, "Did you mean \"--%s\"?", nearest)
                   : error_hint(err, "\"dvload help COMMAND\" lists a command's options.");
}

/* Reads the option at `*at`, and moves on to its value if that is the next word. */
static bool read_option(arena *a, names words, size_t *at, command_line *out, dv_error *err)
{
    const char *value = NULL;
    const option_id id = find_option(words.items[*at], &value);
    if (id == OPTION_COUNT)
        return refuse_option(a, words.items[*at], err);
    const option *o = &OPTIONS[id];
    if (o->kind == TAKES_NOTHING) {
        names_add(a, &out->values[id], "");
        return !value || error_set(err, DV_USAGE, "option \"%s\" takes no value", o->name);
    }
    if (!value && *at + 1 < words.count && strncmp(words.items[*at + 1], "--", 2) != 0)
        value = words.items[++*at];
    if (!check_value(a, o, value, err))
        return false;
    if (options_have(out, id) && !o->repeats)
        return error_set(err, DV_USAGE, "option \"%s\" is given twice", o->name);
    names_add(a, &out->values[id], value);
    return true;
}

/* A query may open with an SQL comment. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && strncmp(word, "-- ", 3) != 0 && !strchr(word, '\n');
}

static bool sort_words(arena *a, names words, command_line *out, dv_error *err)
{
    bool ok = true;
    bool only_operands = false;
    for (size_t at = 0; at < words.count; at++) {
        dv_error later;
        if (only_operands || !is_option(words.items[at]))
            names_add(a, &out->operands, words.items[at]);
        else if (text_equal(words.items[at], "--"))
            only_operands = true;
        else if (!read_option(a, words, &at, out, ok ? err : &later))
            ok = false;
    }
    return ok;
}

static const char *take_operand(command_line *args)
{
    args->operands.count--;
    return *args->operands.items++;
}

static bool find_command(arena *a, commands known, command_line *out, dv_error *err)
{
    const char *word = take_operand(out);
    names choices = {0};
    for (size_t i = 0; i < known.count; i++)
        names_add(a, &choices, known.items[i].name);
    const size_t found = names_find(choices, word);
    if (found == NOT_FOUND)
        return check_not_secret(word, err) && options_refuse(a, "command", word, choices, err);
    out->command = &known.items[found];
    return true;
}

static bool check_command(const command_line *args, dv_error *err)
{
    const command *c = args->command;
    const names operands = args->operands;
    for (size_t i = 0; i < operands.count; i++)
        if ((i > 0 || !text_equal(c->name, "sql") ||
             strncmp(operands.items[0], "postgres", 8) == 0) &&
            !check_not_secret(operands.items[i], err))
            return false;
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

bool options_read(arena *a, commands known, names words, command_line *out, dv_error *err)
{
    *out = (command_line){0};
    if (!sort_words(a, words, out, err))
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
        const option *o = &OPTIONS[id];
        if (wanted & 1U << id)
            buffer_printf(out, "  %-4s%-17s%s\n",
                          o->letter ? arena_printf(a, "-%c,", o->letter) : "",
                          arena_printf(a, "%s %s", o->name, o->value), o->help);
    }
}

const char *options_help(arena *a, commands known, const command *c)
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
