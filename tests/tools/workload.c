/* usage: workload FOLDER SEED DAYS KEYS [overlap]
 *
 * Writes a random history for tests/e2e/support/workload.ini: FOLDER/sent/<source>_<date>.csv, and
 * under the same names in FOLDER/corrected another way that each day could have gone. With
 * `overlap` the change feed and the payments also repeat rows of the day before. */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/time/clock.h"

enum { MAX_KEYS = 2000, PHONES = 4, TAGS = 3, STORES = 4, SLOTS_A_DAY = 4 };

static const instant SLOT = 6 * 3600 * MICROSECONDS;
static const char *const WORDS[] = {"", "Leeds", "leeds", "Malmö", "a|b", "c\\d"};

/* An account's values. The first of each passes every rule. */
static const char *const STATUSES[] = {"open", "OPEN", "Closed", "closed", "open", "Test", ""};
static const char *const BALANCES[] = {"40", "41", "-7", "-1", "0", "89", "90", ""};
static const char *const HOLDERS[] = {"1", "1", "2", "2", "3", "0", ""};

typedef struct {
    bool present;
    unsigned name, city, email, store;
    bool phones[PHONES];
    unsigned tags[TAGS]; /* the weight; 0 without that tag */
} customer;

typedef struct {
    bool present;
    unsigned label, price, supplier;
} product;

typedef struct {
    bool present;
    unsigned status, balance, holders;
} account;

typedef struct {
    customer customers[MAX_KEYS];
    product products[MAX_KEYS];
    account accounts[MAX_KEYS];
    unsigned orders;
    unsigned payments;
    names events;   /* the rows of the last day */
    names receipts; /* likewise */
} world;

typedef struct {
    arena *a;
    uint64_t random;
    unsigned keys;
    bool overlap;
    const char *folder;
    instant today;
} dice;

static unsigned roll(dice *d, unsigned sides)
{
    d->random = d->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(d->random >> 33) % sides;
}

static bool chance(dice *d, unsigned percent)
{
    return roll(d, 100) < percent;
}

static void perhaps_change(dice *d, unsigned percent, unsigned *value, unsigned sides)
{
    if (chance(d, percent))
        *value = roll(d, sides);
}

static const char *moment(dice *d, int slot)
{
    return arena_printf(d->a, "%.19s", clock_iso(d->a, d->today + slot * SLOT));
}

/* In random order, and now and then with a row twice. */
static void write_file(dice *d, const char *source, const char *header, names rows)
{
    const char *path =
        arena_printf(d->a, "%s/%s_%s.csv", d->folder, source, clock_brief(d->a, d->today));
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    fprintf(file, "%s\n", header);
    names left = names_union(d->a, (names){0}, rows);
    while (left.count > 0) {
        const unsigned next = roll(d, (unsigned)left.count);
        fprintf(file, "%s\n", left.items[next]);
        if (!chance(d, 1))
            left.items[next] = left.items[--left.count];
    }
    if (fclose(file) != 0)
        exit(EXIT_FAILURE);
}

static void change_customer(dice *d, customer *c, bool first_day)
{
    const unsigned percent = first_day ? 80 : 5;
    c->present ^= chance(d, first_day || c->present ? percent : 20);
    perhaps_change(d, percent, &c->name, COUNT_OF(WORDS));
    perhaps_change(d, percent + 3, &c->city, COUNT_OF(WORDS));
    perhaps_change(d, percent, &c->email, COUNT_OF(WORDS));
    perhaps_change(d, percent + 3, &c->store, STORES + 1);
    for (size_t i = 0; i < PHONES; i++)
        c->phones[i] ^= chance(d, percent / 2 + 2);
    for (size_t i = 0; i < TAGS; i++)
        perhaps_change(d, percent + 5, &c->tags[i], 3);
}

static void write_customers(dice *d, world *w, bool first_day)
{
    names customers = {0};
    names phones = {0};
    names tags = {0};
    for (unsigned key = 0; key < d->keys; key++) {
        customer *c = &w->customers[key];
        change_customer(d, c, first_day);
        const char *store = c->store < STORES ? arena_printf(d->a, "S%u", c->store) : "";
        if (c->present)
            names_add(d->a, &customers,
                      arena_printf(d->a, "C%u,%s,%s,%s,%s", key, WORDS[c->name], WORDS[c->city],
                                   WORDS[c->email], store));
        for (unsigned i = 0; i < PHONES; i++)
            if (c->phones[i])
                names_add(d->a, &phones, arena_printf(d->a, "C%u,%s,%u", key, WORDS[i / 2], i));
        for (unsigned i = 0; i < TAGS; i++)
            if (c->tags[i])
                names_add(d->a, &tags, arena_printf(d->a, "C%u,T%u,%u", key, i, c->tags[i]));
    }
    write_file(d, "customer", "customer_id,name,city,email,store_code", customers);
    write_file(d, "phone", "customer_id,kind,number", phones);
    write_file(d, "tag", "customer_id,tag_code,weight", tags);
}

/* The first account never changes, so that each file has a row that loads. A key's spelling varies,
 * and on some days a row has a number from which no key can be derived. */
static void write_accounts(dice *d, world *w, bool first_day)
{
    const unsigned percent = first_day ? 80 : 15;
    names rows = {0};
    names_add(d->a, &rows, "B0,0,open,40,1");
    for (unsigned key = 1; key < d->keys; key++) {
        account *c = &w->accounts[key];
        c->present ^= chance(d, first_day || !c->present ? percent : 5);
        perhaps_change(d, percent, &c->status, COUNT_OF(STATUSES));
        perhaps_change(d, percent, &c->balance, COUNT_OF(BALANCES));
        perhaps_change(d, percent, &c->holders, COUNT_OF(HOLDERS));
        if (c->present)
            names_add(d->a, &rows,
                      arena_printf(d->a, chance(d, 10) ? "b%u,00%u,%s,%s,%s" : "B%u,%u,%s,%s,%s",
                                   key % 2, key, STATUSES[c->status], BALANCES[c->balance],
                                   HOLDERS[c->holders]));
    }
    if (chance(d, 30))
        names_add(d->a, &rows, chance(d, 50) ? "B0,none,open,1,1" : "B0,none,test,1,1");
    write_file(d, "account", "branch,number,status,balance,holders", rows);
}

static names with_overlap(dice *d, names today, names yesterday)
{
    names rows = names_union(d->a, (names){0}, today);
    for (size_t i = 0; d->overlap && i < yesterday.count; i++)
        if (chance(d, 50))
            names_add(d->a, &rows, yesterday.items[i]);
    return rows;
}

static void write_products(dice *d, world *w)
{
    names events = {0};
    for (unsigned key = 0; key < d->keys / 3; key++) {
        product *p = &w->products[key];
        for (int slot = 0; slot < SLOTS_A_DAY; slot++) {
            if (!chance(d, 25))
                continue;
            p->present = !p->present || chance(d, 80);
            perhaps_change(d, p->present ? 30 : 0, &p->label, COUNT_OF(WORDS));
            perhaps_change(d, p->present ? 50 : 0, &p->price, 3);
            perhaps_change(d, p->present ? 40 : 0, &p->supplier, 3);
            names_add(d->a, &events,
                      arena_printf(d->a, "P%u,%s,%s,%s,%u,V%u", key, moment(d, slot),
                                   p->present ? "U" : "D", WORDS[p->label], p->price, p->supplier));
        }
    }
    write_file(d, "product", "product_id,changed_at,op,label,price,supplier_code",
               with_overlap(d, events, w->events));
    w->events = events;
}

/* Some are sent again with other values, and some name a member that never comes, or none. */
static void write_orders(dice *d, world *w)
{
    names rows = {0};
    const unsigned old = w->orders;
    w->orders += roll(d, d->keys / 2);
    for (unsigned id = 0; id < w->orders; id++) {
        if (id < old && !chance(d, 8))
            continue;
        const char *buyer = chance(d, 5) ? "" : arena_printf(d->a, "C%u", roll(d, d->keys + 2));
        const unsigned item = roll(d, d->keys / 3 + 1);
        const char *when = moment(d, (int)roll(d, 5 * SLOTS_A_DAY) - 3 * SLOTS_A_DAY);
        names_add(d->a, &rows,
                  arena_printf(d->a, "O%u,%s,P%u,%s,%u", id, buyer, item, when, roll(d, 100)));
    }
    write_file(d, "orders", "order_id,buyer_id,product_id,ordered_at,amount", rows);
}

static void write_payments(dice *d, world *w)
{
    names rows = {0};
    for (unsigned left = roll(d, d->keys / 4); left > 0; left--) {
        const unsigned payer = roll(d, d->keys + 2);
        const unsigned store = roll(d, STORES + 1);
        names_add(d->a, &rows,
                  arena_printf(d->a, "C%u,S%u,R%u,%u", payer, store, w->payments++, roll(d, 100)));
    }
    write_file(d, "payment", "customer_id,store_code,payment_id,amount",
               with_overlap(d, rows, w->receipts));
    w->receipts = rows;
}

static void live_a_day(dice *d, world *w, const char *folder, bool first_day)
{
    d->folder = folder;
    write_customers(d, w, first_day);
    dice own = *d; /* so that the accounts do not change the other sources of a seed */
    write_accounts(&own, w, first_day);
    write_products(d, w);
    write_orders(d, w);
    write_payments(d, w);
}

int main(int argc, char **argv)
{
    const unsigned long keys = argc < 5 ? 0 : strtoul(argv[4], NULL, 10);
    if (keys < 10 || keys > MAX_KEYS) {
        fputs("usage: workload FOLDER SEED DAYS KEYS [overlap]\n", stderr);
        return EXIT_FAILURE;
    }
    dice d = {.a = arena_new(),
              .random = strtoull(argv[2], NULL, 10),
              .keys = (unsigned)keys,
              .overlap = argc > 5,
              .today = clock_parse("2026-03-01")};
    world *real = ARENA_NEW(d.a, world, 1);
    world *other = ARENA_NEW(d.a, world, 1);
    const long days = strtol(argv[3], NULL, 10);
    for (long day = 0; day < days; day++, d.today += SLOTS_A_DAY * SLOT) {
        *other = *real;
        live_a_day(&d, other, arena_printf(d.a, "%s/corrected", argv[1]), day == 0);
        live_a_day(&d, real, arena_printf(d.a, "%s/sent", argv[1]), day == 0);
    }
    arena_free(d.a);
    return EXIT_SUCCESS;
}
