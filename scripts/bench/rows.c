#include "scripts/bench/rows.h"

#include <stdbool.h>
#include <string.h>

enum { WIDE_COLUMNS = 200, STORES = 2000, FIRST_DRAW = 1 << 20 };

static const char *const FIRST[] = {"Ana",   "Björn", "Chen", "Dmitri", "Élodie", "Farid",
                                    "Grace", "Hiro",  "Inés", "Jamal",  "Kasia",  "Liam"};
static const char *const LAST[] = {"Almeida", "Becker", "Cohen", "Dubois", "Eriksen", "Fernández",
                                   "Gupta",   "Hassan", "Ito",   "Jones",  "O'Neil"};
static const char *const CITIES[] = {"Amsterdam", "Bogotá",  "Chicago", "Düsseldorf",
                                     "Edinburgh", "Fukuoka", "Genova",  "Helsinki"};
static const char *const SEGMENTS[] = {"consumer", "corporate", "government", "small_business"};
static const char *const NOTES[] = {"",
                                    "",
                                    "prefers e-mail",
                                    "call before delivery, side door",
                                    "account marked \"priority\"",
                                    "moved from the old billing system"};

static const char *const CUSTOMER_COLUMNS[] = {
    "customer_id", "store_code", "first_name", "last_name", "email",        "phone",
    "street",      "city",       "postcode",   "segment",   "credit_limit", "notes"};
static const char *const NARROW_COLUMNS[] = {"customer_id", "store_code", "credit_limit"};
static const char *const SALES_COLUMNS[] = {"order_id",   "buyer_id", "recipient_id",
                                            "ordered_at", "quantity", "amount"};

/* The customer table's fixed widths, as shapes.sh states them to dvload. */
static const size_t WIDTHS[] = {10, 5, 6, 9, 37, 14, 21, 10, 5, 14, 9, 33};

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(l, array) (array)[draw(l, COUNT(array))]

/* A line on its way out. printf would take most of the time, so values are put together by hand. */
typedef struct {
    const row_options *options;
    uint64_t number;
    uint64_t draws;
    size_t column;
    char field[64];
    size_t field_length;
    char text[8192];
    size_t length;
} line;

/* The finaliser of SplitMix64. */
uint64_t row_random(uint64_t seed, uint64_t number, uint64_t draw)
{
    uint64_t x = ((seed << 48) + (number << 21) + draw) * 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

static uint64_t draw(line *l, uint64_t below)
{
    return row_random(l->options->seed, l->number, FIRST_DRAW + l->draws++) % below;
}

static void add(line *l, const char *text)
{
    while (*text)
        l->field[l->field_length++] = *text++;
}

static void add_number(line *l, const char *before, uint64_t value, int least_digits)
{
    char digits[24] = "";
    char *first = digits + sizeof digits - 1;
    for (; value > 0 || least_digits > 0; value /= 10, least_digits--)
        *--first = (char)('0' + value % 10);
    add(l, before);
    add(l, first);
}

static void end_fixed_field(line *l)
{
    size_t characters = 0;
    for (size_t i = 0; i < l->field_length; i++) {
        l->text[l->length++] = l->field[i];
        characters += (l->field[i] & 0xc0) != 0x80;
    }
    for (; characters < WIDTHS[l->column % COUNT(WIDTHS)]; characters++)
        l->text[l->length++] = ' ';
}

static void end_delimited_field(line *l)
{
    const char delimiter = l->options->form == FORM_SEMICOLON ? ';' : ',';
    bool quoted = l->options->form == FORM_QUOTED;
    for (size_t i = 0; i < l->field_length; i++)
        quoted |= l->field[i] == delimiter || l->field[i] == '"';
    if (l->column > 0)
        l->text[l->length++] = delimiter;
    if (quoted)
        l->text[l->length++] = '"';
    for (size_t i = 0; i < l->field_length; i++) {
        if (l->field[i] == '"')
            l->text[l->length++] = '"';
        l->text[l->length++] = l->field[i];
    }
    if (quoted)
        l->text[l->length++] = '"';
}

/* Each of these three adds the last piece of a field. */
static void text_field(line *l, const char *text)
{
    add(l, text);
    (l->options->form == FORM_FIXED ? end_fixed_field : end_delimited_field)(l);
    l->column++;
    l->field_length = 0;
}

static void number_field(line *l, const char *before, uint64_t value, int least_digits)
{
    add_number(l, before, value, least_digits);
    text_field(l, "");
}

static void money_field(line *l, uint64_t cents)
{
    add_number(l, "", cents / 100, 1);
    number_field(l, ".", cents % 100, 2);
}

static void contact_fields(line *l, uint64_t phone_changes)
{
    text_field(l, PICK(l, FIRST));
    text_field(l, PICK(l, LAST));
    add_number(l, "customer.", l->number, 1);
    add_number(l, ".", draw(l, 1000000), 1);
    text_field(l, "@example.com");
    number_field(l, "+1-555-", (draw(l, 10000000) + phone_changes) % 10000000, 7);
    add_number(l, "", 1 + draw(l, 9998), 1);
    add(l, " ");
    add(l, PICK(l, LAST));
    text_field(l, " Street");
    text_field(l, PICK(l, CITIES));
    number_field(l, "", draw(l, 100000), 5);
    text_field(l, PICK(l, SEGMENTS));
}

static void customer_fields(line *l, uint64_t version)
{
    const row_options *o = l->options;
    const uint64_t customer = l->number / o->rows_per_customer;
    const uint64_t moves = o->change == CHANGE_STORE ? version : 0;
    const uint64_t phone_changes = o->change == CHANGE_MIXED && l->number % 5 == 0 ? version : 0;
    number_field(l, "C", customer, 9);
    number_field(l, "S", (row_random(o->seed, customer, 0) % STORES + moves) % STORES, 4);
    if (o->table != TABLE_NARROW)
        contact_fields(l, phone_changes);
    money_field(l, draw(l, 10000000) + 100 * (version - moves - phone_changes));
    if (o->table != TABLE_NARROW)
        text_field(l, PICK(l, NOTES));
    while (o->table == TABLE_WIDE && l->column < WIDE_COLUMNS) {
        if (l->column % 4 == 0)
            text_field(l, PICK(l, CITIES));
        else
            number_field(l, "", draw(l, 100000), 1);
    }
}

/* Spread over the first three days. */
static void sales_fields(line *l)
{
    number_field(l, "O", l->number, 10);
    number_field(l, "C", draw(l, l->options->customers), 9);
    number_field(l, "C", draw(l, l->options->customers), 9);
    add_number(l, "2026-01-", 1 + draw(l, 3), 2);
    add_number(l, " ", draw(l, 24), 2);
    add_number(l, ":", draw(l, 60), 2);
    number_field(l, ":", draw(l, 60), 2);
    number_field(l, "", 1 + draw(l, 20), 1);
    money_field(l, draw(l, 100000));
}

/* Leaves the large arrays as they are. */
static void begin(line *l, const row_options *o, uint64_t number)
{
    l->options = o;
    l->number = number;
    l->draws = l->column = l->field_length = l->length = 0;
}

static void finish(line *l, FILE *out)
{
    l->text[l->length++] = '\n';
    fwrite_unlocked(l->text, 1, l->length, out);
}

void row_write_header(FILE *out, const row_options *o)
{
    static const struct {
        const char *const *names;
        size_t count;
    } HEADERS[] = {
        [TABLE_CUSTOMER] = {CUSTOMER_COLUMNS, COUNT(CUSTOMER_COLUMNS)},
        [TABLE_NARROW] = {NARROW_COLUMNS, COUNT(NARROW_COLUMNS)},
        [TABLE_WIDE] = {CUSTOMER_COLUMNS, COUNT(CUSTOMER_COLUMNS)},
        [TABLE_SALES] = {SALES_COLUMNS, COUNT(SALES_COLUMNS)},
    };
    if (o->form == FORM_FIXED)
        return;
    line l;
    begin(&l, o, 0);
    while (l.column < HEADERS[o->table].count)
        text_field(&l, HEADERS[o->table].names[l.column]);
    while (o->table == TABLE_WIDE && l.column < WIDE_COLUMNS)
        number_field(&l, "extra_", l.column + 1, 3);
    finish(&l, out);
}

void row_write(FILE *out, const row_options *o, uint64_t number, uint64_t version)
{
    line l;
    begin(&l, o, number);
    if (o->table == TABLE_SALES)
        sales_fields(&l);
    else
        customer_fields(&l, version);
    finish(&l, out);
}
