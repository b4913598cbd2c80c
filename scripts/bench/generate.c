/* Writes the benchmark's daily extracts. A row is a function of the seed, its number and the day,
 * so any day of any size is written on its own, in constant memory.
 *
 * Each day after the first changes 5% of the rows and drops 1%, at random, and adds 1%.
 * Prints a line for each file: path, rows, new, changed, deleted. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "scripts/bench/rows.h"

static const char USAGE[] =
    "usage: generate [OPTION...] PREFIX ROWS FIRST_DAY [LAST_DAY]\n"
    "Writes PREFIX_YYYYMMDD.csv; day 1 is 2026-01-01.\n"
    "  -t customer|narrow|wide|sales   the table: 12, 3 or 200 columns, or facts\n"
    "  -f plain|quoted|semicolon|fixed the form of the file\n"
    "  -w credit|store|mixed           what a change touches; mixed is credit or phone\n"
    "  -c PERCENT                      rows changed a day (5)\n"
    "  -d ROWS                         later days are deltas that change so many rows\n"
    "  -g ROWS                         rows for each customer (1)\n"
    "  -m CUSTOMERS                    whom the sales refer to\n"
    "  -s SEED\n";

enum { DAY_SECONDS = 86400, FIRST_DATE = 1767225600, OUTPUT_BYTES = 1 << 20 };

typedef struct {
    row_options row;
    const char *prefix;
    uint64_t rows;
    uint64_t change_percent;
    uint64_t delta_rows;
} options;

typedef struct {
    unsigned long rows;
    unsigned long added;
    unsigned long changed;
    unsigned long deleted;
} tally;

static _Noreturn void usage(void)
{
    fputs(USAGE, stderr);
    exit(2);
}

static uint64_t parse_number(const char *text)
{
    char *end;
    const uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end)
        usage();
    return value;
}

static int parse_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0)
            return i;
    }
    usage();
}

#define CHOICE(text, ...) parse_choice(text, (const char *const[]){__VA_ARGS__, NULL})

static void write_full(FILE *out, const options *o, uint64_t day, tally *t)
{
    const uint64_t daily = o->rows / 100;
    for (uint64_t number = 0; number < o->rows + (day - 1) * daily; number++) {
        const uint64_t born = number < o->rows ? 1 : 2 + (number - o->rows) / daily;
        uint64_t version = 0;
        bool alive = true;
        for (uint64_t past = born + 1; alive && past <= day; past++) {
            const uint64_t fate = row_random(o->row.seed, number, past) % 100;
            const bool changed = fate > 0 && fate <= o->change_percent;
            alive = fate > 0;
            version += changed;
            t->changed += past == day && changed;
            t->deleted += past == day && !alive;
        }
        if (alive) {
            row_write(out, &o->row, number, version);
            t->rows++;
            t->added += born == day;
        }
    }
}

/* Other keys each day, spread evenly. */
static void write_delta(FILE *out, const options *o, uint64_t day, tally *t)
{
    for (uint64_t i = 0; i < o->delta_rows; i++)
        row_write(out, &o->row, (i * (o->rows / o->delta_rows) + day) % o->rows, day);
    t->rows = t->changed = o->delta_rows;
}

static bool write_day(const options *o, uint64_t day)
{
    static char pending[OUTPUT_BYTES];
    const time_t date = FIRST_DATE + (time_t)(day - 1) * DAY_SECONDS;
    char stamp[16];
    char path[4096];
    strftime(stamp, sizeof stamp, "%Y%m%d", gmtime(&date));
    snprintf(path, sizeof path, "%s_%s.csv", o->prefix, stamp);
    FILE *out = fopen(path, "w");
    tally t = {0};
    if (out) {
        setvbuf(out, pending, _IOFBF, sizeof pending);
        row_write_header(out, &o->row);
        (o->delta_rows && day > 1 ? write_delta : write_full)(out, o, day, &t);
    }
    if (!out || ferror(out) || fclose(out) != 0) {
        perror(path);
        return false;
    }
    printf("%s %lu %lu %lu %lu\n", path, t.rows, t.added, t.changed, t.deleted);
    return true;
}

static void parse_option(options *o, int letter, const char *value)
{
    switch (letter) {
    case 't':
        o->row.table = (row_table)CHOICE(value, "customer", "narrow", "wide", "sales");
        break;
    case 'f':
        o->row.form = (row_form)CHOICE(value, "plain", "quoted", "semicolon", "fixed");
        break;
    case 'w':
        o->row.change = (row_change)CHOICE(value, "credit", "store", "mixed");
        break;
    case 'c':
        o->change_percent = parse_number(value);
        break;
    case 'd':
        o->delta_rows = parse_number(value);
        break;
    case 'g':
        o->row.rows_per_customer = parse_number(value);
        break;
    case 'm':
        o->row.customers = parse_number(value);
        break;
    case 's':
        o->row.seed = parse_number(value);
        break;
    default:
        usage();
    }
}

int main(int argc, char **argv)
{
    options o = {.row = {.seed = 1, .rows_per_customer = 1, .customers = 1}, .change_percent = 5};
    for (int letter; (letter = getopt(argc, argv, "t:f:w:c:d:g:m:s:")) != -1;)
        parse_option(&o, letter, optarg);
    if (argc - optind < 3 || argc - optind > 4)
        usage();
    o.prefix = argv[optind];
    o.rows = parse_number(argv[optind + 1]);
    const uint64_t first = parse_number(argv[optind + 2]);
    const uint64_t last = parse_number(argv[argc - 1]);
    if (!first || !o.row.rows_per_customer || !o.row.customers || o.delta_rows > o.rows)
        usage();
    for (uint64_t day = first; day <= last; day++) {
        if (!write_day(&o, day))
            return 1;
    }
    return 0;
}
