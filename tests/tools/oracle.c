/* usage: oracle FILE...
 *
 * What the warehouse of tests/e2e/support/workload.ini must hold after those files of `workload`,
 * given in each source's load order. It prints the lines that workload.sql prints, unsorted, and
 * shares no logic with dvload: every target is a plain list of each key's versions. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"

typedef struct {
    const char *from;
    const char *values; /* NULL for a delete */
} version;

typedef struct {
    version *versions;
    size_t count;
} timeline;

typedef struct {
    const char *name;
    names keys;
    timeline *timelines; /* one for each key */
} table;

typedef struct {
    table versioned, overwritten;
    names wanted; /* by any fact, ever */
} dimension;

typedef struct {
    const char *date;
    names lines;
    bool superseded; /* by the next file, which has the same date */
} extract;

static arena *a;
static names hubs_and_links;
static names pit_dates, visit_dates,
    bridge_dates;         /* of pit_customer, pit_visit, bridge_store_tags */
static const char *today; /* the date of the file that is being read */
static table first_dates; /* of each line of hubs_and_links, and of the visits that paid */
static table sat_customer = {.name = "sat_customer"}, sat_home = {.name = "sat_home"},
             sat_visit = {.name = "sat_visit"}, sat_phone = {.name = "sat_phone"},
             sat_tagged = {.name = "sat_tagged"}, sat_weight = {.name = "sat_weight"},
             sat_product = {.name = "sat_product"}, sat_supply = {.name = "sat_supply"},
             sat_account = {.name = "sat_account"}, newest_events, orders, payments;
static dimension dim_customer = {.versioned.name = "dim_customer"},
                 dim_product = {.versioned.name = "dim_product"},
                 dim_account = {.versioned.name = "dim_account"};

#define TEXT(...) arena_printf(a, __VA_ARGS__)

static names split(const char *text, const char *separator)
{
    names parts = {0};
    char *rest = arena_copy(a, text);
    do
        names_add(a, &parts, strsep(&rest, separator));
    while (rest);
    return parts;
}

static const char **fields_of(const char *line)
{
    return split(line, ",").items;
}

static timeline find(const table *t, const char *key)
{
    const size_t at = names_find(t->keys, key);
    return !t->timelines || at == NOT_FOUND ? (timeline){0} : t->timelines[at];
}

/* How many versions start at or before that time. */
static size_t count_until(timeline line, const char *time)
{
    size_t count = 0;
    while (count < line.count && strcmp(line.versions[count].from, time) <= 0)
        count++;
    return count;
}

static const char *values_at(const table *t, const char *key, const char *time)
{
    const timeline line = find(t, key);
    const char *values = NULL;
    for (size_t n = 0; n < line.count && strcmp(line.versions[n].from, time) <= 0; n++)
        values = line.versions[n].values;
    return values;
}

static const char *latest(const table *t, const char *key)
{
    return values_at(t, key, "9999");
}

static void record(table *t, const char *key, const char *from, const char *values)
{
    if (text_equal(latest(t, key), values))
        return;
    size_t at = names_find(t->keys, key);
    if (!t->timelines || at == NOT_FOUND) {
        at = t->keys.count;
        names_add(a, &t->keys, key);
        t->timelines = arena_grow(a, t->timelines, at, sizeof(timeline));
    }
    timeline *line = t->timelines + at;
    *ARENA_PUSH(a, line->versions, line->count) = (version){from, values};
}

static void delete_absent(table *t, names present, const char *from)
{
    for (size_t i = 0; i < t->keys.count; i++)
        if (!names_have(present, t->keys.items[i]))
            record(t, t->keys.items[i], from, NULL);
}

/* Sources are read one after the other, so the earliest date may come last. */
static void note_first_date(const char *name)
{
    const timeline line = find(&first_dates, name);
    if (line.count == 0)
        record(&first_dates, name, today, "");
    else if (strcmp(today, line.versions[0].from) < 0)
        line.versions[0].from = today;
}

/* What follows the prefix in each name that some file had by that date. */
static names known_by(const char *prefix, const char *date)
{
    names known = {0};
    for (size_t i = 0; i < first_dates.keys.count; i++) {
        const char *name = first_dates.keys.items[i];
        if (strncmp(name, prefix, strlen(prefix)) == 0 && values_at(&first_dates, name, date))
            names_add(a, &known, name + strlen(prefix));
    }
    return known;
}

static void add_row(const char *line)
{
    names_add_new(a, &hubs_and_links, line);
    note_first_date(line);
}

static void add_hub(const char *name, const char *key)
{
    if (*key)
        add_row(TEXT("hub_%s|%s", name, key));
}

static const char *add_link(const char *name, const char *x, const char *y)
{
    add_row(TEXT("link_%s|%s,%s", name, x, y));
    return TEXT("%s,%s", x, y);
}

static void record_member(dimension *d, const char *key, const char *from, const char *type2,
                          const char *type1)
{
    record(&d->versioned, key, from, type2);
    if (type2)
        record(&d->overwritten, key, from, type1);
}

static void load_customers(const extract *e)
{
    names keys = {0};
    names relationships = {0};
    const char *midnight = TEXT("%sT00:00:00", e->date);
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        names_add(a, &keys, f[0]);
        add_hub("customer", f[0]);
        add_hub("store", f[4]);
        record(&sat_visit, add_link("visit", f[0], f[4]), e->date, "");
        names_add(a, &relationships, add_link("home", f[0], f[4]));
        record(&sat_home, relationships.items[i], e->date, "");
        record(&sat_customer, f[0], e->date, TEXT("%s,%s,%s", f[1], f[2], f[3]));
        if (!e->superseded)
            record_member(&dim_customer, f[0], midnight, f[2], f[3]);
        else /* its version is replaced, but a type 1 value stays until another comes */
            record(&dim_customer.overwritten, f[0], midnight, f[3]);
    }
    delete_absent(&sat_customer, keys, e->date);
    delete_absent(&sat_home, relationships, e->date);
    delete_absent(&sat_visit, relationships, e->date);
    if (!e->superseded)
        delete_absent(&dim_customer.versioned, keys, midnight);
    names_add_new(a, &pit_dates, e->date);
    names_add_new(a, &visit_dates, e->date);
    names_add_new(a, &bridge_dates, e->date);
}

/* The lines are sorted, so each key's set is a run of them. */
static void load_phones(const extract *e)
{
    names keys = {0};
    names set = {0};
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        names_add_new(a, &set, TEXT("%s,%s", f[1], f[2]));
        if (i + 1 < e->lines.count && text_equal(fields_of(e->lines.items[i + 1])[0], f[0]))
            continue;
        add_hub("customer", f[0]);
        names_add(a, &keys, f[0]);
        record(&sat_phone, f[0], e->date, names_join(a, set, ";"));
        set = (names){0};
    }
    delete_absent(&sat_phone, keys, e->date);
    names_add_new(a, &pit_dates, e->date);
}

static void load_tags(const extract *e)
{
    names relationships = {0};
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        add_hub("customer", f[0]);
        add_hub("tag", f[1]);
        names_add(a, &relationships, add_link("tagged", f[0], f[1]));
        record(&sat_tagged, relationships.items[i], e->date, "");
        record(&sat_weight, relationships.items[i], e->date, f[2]);
    }
    delete_absent(&sat_tagged, relationships, e->date);
    delete_absent(&sat_weight, relationships, e->date);
    names_add_new(a, &pit_dates, e->date);
    names_add_new(a, &bridge_dates, e->date);
}

static const char *in_case(int (*convert)(int), const char *text)
{
    char *copy = arena_copy(a, text);
    for (char *at = copy; *at; at++)
        *at = (char)convert((unsigned char)*at);
    return copy;
}

static long number_in(const char *text)
{
    return strtol(text, NULL, 10);
}

/* The status, share, in_debt and label, which is ~ for NULL. NULL if the row is rejected. */
static const char *derive_account(const char *status, const char *balance, const char *holders)
{
    if (*balance && number_in(balance) >= 90)
        return NULL;
    if (!*balance || !*holders)
        return TEXT("%s,,,~", status);
    const long divisor = number_in(holders);
    if (divisor == 0)
        return NULL;
    const long share = number_in(balance) / divisor;
    return share < 0 ? TEXT("%s,%ld,t,%s!", status, share, status)
                     : TEXT("%s,%ld,f,~", status, share);
}

/* A filtered row is absent. A rejected row leaves its key as it was, and one whose key cannot be
 * derived leaves every absent key as it was. */
static void load_accounts(const extract *e)
{
    names keys = {0};
    bool knows_every_key = true;
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        const char *status = in_case(tolower, f[2]);
        if (!*status || text_equal(status, "test"))
            continue;
        if (!isdigit((unsigned char)*f[1])) {
            knows_every_key = false;
            continue;
        }
        const char *key = TEXT("CRM:%s-%ld", in_case(toupper, f[0]), number_in(f[1]));
        names_add(a, &keys, key);
        const char *values = derive_account(status, f[3], f[4]);
        if (!values)
            continue;
        add_hub("account", key);
        record(&sat_account, key, e->date, values);
    }
    if (knows_every_key)
        delete_absent(&sat_account, keys, e->date);
    /* The dimension has the satellite's values at the end of each date. */
    for (size_t i = 0; !e->superseded && i < sat_account.keys.count; i++) {
        const char *key = sat_account.keys.items[i];
        record_member(&dim_account, key, TEXT("%sT00:00:00", e->date), latest(&sat_account, key),
                      "");
    }
}

/* The lines are sorted, so each key's events are in order. */
static void load_products(const extract *e)
{
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        const char *newest = latest(&newest_events, f[0]);
        if (newest && strcmp(f[1], newest) <= 0)
            continue;
        record(&newest_events, f[0], e->date, f[1]);
        const bool live = !text_equal(f[2], "D");
        add_hub("product", f[0]);
        add_hub("supplier", f[5]);
        const char *relationship = live ? add_link("supply", f[0], f[5]) : "";
        for (size_t j = 0; j < sat_supply.keys.count; j++) {
            const char *other = sat_supply.keys.items[j];
            /* A delete ends only the relationship that it names, if it names one. */
            const bool spared = live ? text_equal(other, relationship)
                                     : *f[5] && !text_equal(fields_of(other)[1], f[5]);
            if (text_equal(fields_of(other)[0], f[0]) && !spared)
                record(&sat_supply, other, e->date, NULL);
        }
        if (live)
            record(&sat_supply, relationship, e->date, "");
        record(&sat_product, f[0], e->date, live ? TEXT("%s,%s", f[3], f[4]) : NULL);
        record_member(&dim_product, f[0], f[1], live ? f[4] : NULL, f[3]);
    }
}

static const char *account_of(const char *system, const char *buyer)
{
    return TEXT("%s:B0-%s", system, *buyer ? buyer + 1 : "0");
}

static void load_orders(const extract *e)
{
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        if (number_in(f[4]) % 10 == 0)
            continue;
        add_hub("customer", f[1]);
        add_hub("account", account_of("Shop", f[1]));
        names_add_new(a, &dim_account.wanted, account_of("CRM", f[1]));
        record(&orders, f[0], e->date, e->lines.items[i]);
        if (*f[1])
            names_add_new(a, &dim_customer.wanted, f[1]);
        names_add_new(a, &dim_product.wanted, f[2]);
    }
    names_add_new(a, &pit_dates, e->date);
}

/* A query for a delta that finds no rows is no batch, and so has no snapshots. */
static void load_payments(const extract *e)
{
    for (size_t i = 0; i < e->lines.count; i++) {
        const char **f = fields_of(e->lines.items[i]);
        add_hub("customer", f[0]);
        add_hub("store", f[1]);
        note_first_date(TEXT("paid|%s", add_link("visit", f[0], f[1])));
        record(&payments, f[2], e->date, TEXT("%s,%s,%s", f[2], f[0], f[3]));
        names_add_new(a, &pit_dates, e->date);
        names_add_new(a, &visit_dates, e->date);
        names_add_new(a, &bridge_dates, e->date);
        add_link("payment", f[0], TEXT("%s,%s,%s", f[1], f[2], f[3]));
    }
}

static int compare_lines(const void *x, const void *y)
{
    return strcmp(*(const char *const *)x, *(const char *const *)y);
}

/* Sorted, and without the header. */
static names read_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    names lines = {0};
    char line[256];
    for (bool header = true; fgets(line, sizeof line, file); header = false)
        if (!header)
            names_add(a, &lines, arena_copy_bytes(a, line, strcspn(line, "\n")));
    fclose(file);
    if (lines.count > 0)
        qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    return lines;
}

static void load(const char *path, const char *next_path)
{
    static const struct {
        const char *source;
        void (*load)(const extract *e);
    } SOURCES[] = {{"customer", load_customers}, {"phone", load_phones},
                   {"tag", load_tags},           {"product", load_products},
                   {"orders", load_orders},      {"payment", load_payments},
                   {"account", load_accounts}};
    const char **name = split(basename(path), "_.").items;
    const extract e = {name[1], read_lines(path),
                       next_path && strstr(next_path, TEXT("%s_%s", name[0], name[1]))};
    today = e.date;
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++)
        if (text_equal(SOURCES[i].source, name[0]))
            SOURCES[i].load(&e);
}

static void print_satellite(const table *t)
{
    for (size_t i = 0; i < t->keys.count; i++) {
        const timeline line = find(t, t->keys.items[i]);
        for (size_t n = 0; n < line.count; n++) {
            const version v = line.versions[n];
            printf("%s|%s|%zu|%s|%s\n", t->name, t->keys.items[i], n + 1, v.from,
                   v.values ? v.values : "deleted");
        }
    }
}

static void print_dimension(const dimension *d)
{
    const table *t = &d->versioned;
    for (size_t i = 0; i < t->keys.count; i++) {
        const timeline line = find(t, t->keys.items[i]);
        for (size_t n = 0; n < line.count; n++)
            if (line.versions[n].values)
                printf("%s|%s|%s|%s|%s|%s\n", t->name, t->keys.items[i], line.versions[n].from,
                       n + 1 < line.count ? line.versions[n + 1].from : "current",
                       line.versions[n].values, latest(&d->overwritten, t->keys.items[i]));
    }
    const names inferred = names_without(a, d->wanted, t->keys);
    for (size_t i = 0; i < inferred.count; i++)
        printf("%s|%s|inferred|current||\n", t->name, inferred.items[i]);
}

/* The latest version that starts at or before the time, else the first. */
static const char *look_up(const dimension *d, const char *key, const char *time)
{
    const timeline line = find(&d->versioned, key);
    if (line.count == 0)
        return *key ? TEXT("%s@inferred", key) : "unknown";
    size_t n = count_until(line, time);
    while (n > 0 && !line.versions[n - 1].values)
        n--;
    return TEXT("%s@%s", key, line.versions[n > 0 ? n - 1 : 0].from);
}

static void print_facts(void)
{
    for (size_t i = 0; i < orders.keys.count; i++) {
        const char *line = latest(&orders, orders.keys.items[i]);
        const char **f = fields_of(line);
        printf("fact_orders|%s|%s|%s|%s\n", line, look_up(&dim_customer, f[1], f[3]),
               look_up(&dim_product, f[2], f[3]),
               look_up(&dim_account, account_of("CRM", f[1]), f[3]));
    }
}

/* A payment infers no member, but points at one that an order has inferred. */
static void print_payments(void)
{
    for (size_t i = 0; i < payments.keys.count; i++) {
        const timeline line = payments.timelines[i];
        const version v = line.versions[line.count - 1];
        const char *payer = fields_of(v.values)[1];
        const bool known = names_have(dim_customer.versioned.keys, payer) ||
                           names_have(dim_customer.wanted, payer);
        printf("fact_payment|%s|%s\n", v.values,
               known ? look_up(&dim_customer, payer, TEXT("%sT00:00:00", v.from)) : "unknown");
    }
}

static void print_pit(const char *date)
{
    const names keys = known_by("hub_customer|", date);
    for (size_t i = 0; i < keys.count; i++)
        printf("pit|%s|%s|%zu|%zu\n", date, keys.items[i],
               count_until(find(&sat_customer, keys.items[i]), date),
               count_until(find(&sat_phone, keys.items[i]), date));
}

static void print_visit_pit(const char *date)
{
    const names keys = known_by("link_visit|", date);
    for (size_t i = 0; i < keys.count; i++)
        printf("pit_visit|%s|%s|%zu\n", date, keys.items[i],
               count_until(find(&sat_visit, keys.items[i]), date));
}

static names open_at(const table *effectivity, const char *date)
{
    names open = {0};
    for (size_t i = 0; i < effectivity->keys.count; i++)
        if (values_at(effectivity, effectivity->keys.items[i], date))
            names_add(a, &open, effectivity->keys.items[i]);
    return open;
}

/* The other end of each pair "x,y" that has the key on that side, 0 or 1; or else `none`. */
static names ends_of(names pairs, size_t side, const char *key, const char *none)
{
    names ends = {0};
    for (size_t i = 0; i < pairs.count; i++)
        if (text_equal(fields_of(pairs.items[i])[side], key))
            names_add(a, &ends, fields_of(pairs.items[i])[1 - side]);
    if (ends.count == 0)
        names_add(a, &ends, none);
    return ends;
}

static void print_bridge(const char *date)
{
    const names stores = known_by("hub_store|", date);
    const names homes = open_at(&sat_home, date);
    const names tagged = open_at(&sat_tagged, date);
    for (size_t s = 0; s < stores.count; s++) {
        const names customers = ends_of(homes, 1, stores.items[s], "");
        for (size_t c = 0; c < customers.count; c++) {
            const names tags = ends_of(tagged, 0, customers.items[c], "");
            for (size_t t = 0; t < tags.count; t++)
                printf("bridge|%s|%s,%s,%s\n", date, stores.items[s], customers.items[c],
                       tags.items[t]);
        }
    }
}

/* Only the customers' source ever ends a visit. */
static void print_visit_bridge(const char *date)
{
    const names customers = known_by("hub_customer|", date);
    const names visits = names_union(a, open_at(&sat_visit, date), known_by("paid|", date));
    for (size_t c = 0; c < customers.count; c++) {
        const names stores = ends_of(visits, 0, customers.items[c], "none");
        for (size_t s = 0; s < stores.count; s++)
            printf("bridge_visits|%s|%s,%s\n", date, customers.items[c], stores.items[s]);
    }
}

int main(int argc, char **argv)
{
    a = arena_new();
    for (int i = 1; i < argc; i++)
        load(argv[i], argv[i + 1]);
    for (size_t i = 0; i < hubs_and_links.count; i++)
        puts(hubs_and_links.items[i]);
    const table *satellites[] = {&sat_customer, &sat_home,   &sat_phone, &sat_tagged, &sat_weight,
                                 &sat_product,  &sat_supply, &sat_visit, &sat_account};
    for (size_t i = 0; i < COUNT_OF(satellites); i++)
        print_satellite(satellites[i]);
    print_dimension(&dim_customer);
    print_dimension(&dim_product);
    print_dimension(&dim_account);
    print_facts();
    print_payments();
    for (size_t i = 0; i < pit_dates.count; i++) {
        print_pit(pit_dates.items[i]);
        print_visit_bridge(pit_dates.items[i]);
    }
    for (size_t i = 0; i < visit_dates.count; i++)
        print_visit_pit(visit_dates.items[i]);
    for (size_t i = 0; i < bridge_dates.count; i++)
        print_bridge(bridge_dates.items[i]);
    arena_free(a);
    return EXIT_SUCCESS;
}
