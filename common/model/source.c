/* A [source]: where its extracts come from, its rules, and its rank among the others. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/address.h"
#include "common/ledger/batch_state.h"
#include "common/model/builder.h"

static const char *const KIND_TEXTS[] = {
    [SOURCE_FILES] = "\"files\"",
    [SOURCE_COMMAND] = "\"command\"",
    [SOURCE_QUERY] = "\"query\" and \"connect\"",
    [SOURCE_STAGE_QUERY] = "\"query\" and \"after\"",
};

static const char *code_of(const section *s, const char *key)
{
    const setting *where = config_find(s, key);
    return where ? where->value : NULL;
}

/* A faulty address gives a harmless text, since any other message might quote a password. */
static const char *read_pattern(config *c, const setting *where)
{
    const char *text = config_text(c, where);
    dv_error fault;
    if (!text || address_check(text, &fault))
        return text;
    config_fail(c, where->line, "%s", fault.message);
    config_hint(c, "%s", fault.hint);
    return "*";
}

static void check_placeholders(config *c, const setting *where, const char *pattern)
{
    for (const char *open = pattern; (open = strchr(open, '{')); open++) {
        const size_t length = strcspn(open + 1, "{}") + 2;
        const bool known = strncmp(open, "{date}", length) == 0 ||
                           strncmp(open, "{part}", length) == 0 ||
                           (strncmp(open, "{date:", 6) == 0 && length > 7);
        if (!known || open[length - 1] != '}') {
            config_fail(c, where->line, "unknown placeholder \"%.*s\" in \"files\"", (int)length,
                        open);
            config_hint(c, "Write {date}, {date:%%d%%m%%Y}, {part} or *.");
        }
    }
}

static void read_after(config *c, const setting *where, source *out)
{
    static const char LATEST[] = "latest ";
    if (!where)
        return;
    const names items = config_items(c, where, where->value);
    for (size_t i = 0; i < items.count; i++) {
        const bool is_latest = strncasecmp(items.items[i], LATEST, strlen(LATEST)) == 0;
        setting one = *where;
        one.value = items.items[i] + (is_latest ? strlen(LATEST) : 0);
        const char *name = config_name(c, &one);
        if (names_have(out->after, name))
            config_fail(c, where->line, "\"%s\" is in \"after\" twice", name);
        if (!config_ok(c))
            return;
        names_add(c->a, &out->after, name);
        if (is_latest)
            names_add(c->a, &out->latest, name);
    }
    if (out->latest.count == out->after.count)
        config_fail(c, where->line,
                    "\"after\" needs a source without \"latest\", to give the dates");
}

static void read_timeout(config *c, const setting *where, source *out)
{
    enum { ONE_HOUR = 3600 };
    const int64_t usual =
        out->files && address_is_remote(out->files) ? REMOTE_TIMEOUT_SECONDS : ONE_HOUR;
    out->timeout_seconds = where ? config_seconds(c, where) : usual;
    if (where && out->timeout_seconds == 0)
        config_fail(c, where->line, "\"timeout\" must be at least a second");
}

static void read_origin(config *c, const section *s, source *out)
{
    config_excludes(c, s, "files", "command");
    config_excludes(c, s, "files", "query");
    config_excludes(c, s, "command", "query");
    config_excludes(c, s, "connect", "after");
    config_needs(c, s, "connect", "query");
    config_needs(c, s, "after", "query");
    config_needs(c, s, "watermark", "connect");
    config_needs(c, s, "overlap", "watermark");
    out->files = read_pattern(c, config_find(s, "files"));
    out->command = code_of(s, "command");
    out->query = code_of(s, "query");
    out->connect = config_text(c, config_find(s, "connect"));
    read_after(c, config_find(s, "after"), out);
    read_timeout(c, config_find(s, "timeout"), out);
    if (out->files)
        check_placeholders(c, config_find(s, "files"), out->files);
    else if (out->command)
        out->kind = SOURCE_COMMAND;
    else if (!out->query)
        config_fail(c, s->line, "%s needs \"files\", \"command\" or \"query\"", s->title);
    else if (out->connect)
        out->kind = SOURCE_QUERY;
    else if (out->after.count > 0)
        out->kind = SOURCE_STAGE_QUERY;
    else
        config_fail(c, config_find(s, "query")->line, "\"query\" needs \"connect\" or \"after\"");
    /* What a query gives today may have come as text in the past. */
    const unsigned kinds = 1U << out->kind | (s->dated ? 1U << SOURCE_COMMAND : 0);
    for (size_t i = 0; i < s->count; i++)
        if (!(s->settings[i].source_kinds & kinds))
            config_fail(c, s->settings[i].line, "\"%s\" does not go with %s in %s",
                        s->settings[i].key, KIND_TEXTS[out->kind], s->title);
}

static void read_parts(config *c, const section *s, source *out)
{
    const setting *where = config_find(s, "parts");
    if (!where || !out->files)
        return;
    const names items = config_items(c, where, where->value);
    for (size_t i = 0; i < items.count; i++) {
        if (names_have(out->parts, items.items[i]))
            config_fail(c, where->line, "\"%s\" is in \"parts\" twice", items.items[i]);
        if (strchr(items.items[i], '/'))
            config_fail(c, where->line, "the part \"%s\" cannot have a slash", items.items[i]);
        names_add(c->a, &out->parts, items.items[i]);
    }
    /* The files of an earlier period may have come in one piece. */
    if (!s->dated && !strstr(out->files, "{part}")) {
        config_fail(c, where->line, "\"parts\" needs {part} in \"files\"");
        config_hint(c, "Write {part} where a file's name has one of these names.");
    }
}

static int64_t read_settle(config *c, const setting *where)
{
    enum { ONE_MINUTE = 60 };
    if (!where)
        return ONE_MINUTE;
    return text_equal(config_text(c, where), "0") ? 0 : config_seconds(c, where);
}

static guard_set read_guards_off(config *c, const setting *where)
{
    const names known = batch_guard_names(c->a, ~0U);
    const names given = config_names(c, where);
    for (size_t i = 0; i < given.count; i++)
        if (!names_have(known, given.items[i]))
            config_unknown(c, where->line, "guard", given.items[i], known);
    return batch_guards_named(given);
}

static void read_delivery(config *c, const section *s, source *out)
{
    static const char *const EXTRACTS[] = {"full", "delta", NULL};
    static const char *const SELECTIONS[] = {"all", "changed", NULL};
    const setting *extract = config_require(c, s, "extract");
    if (!extract)
        config_hint(c,
                    "Write \"extract = full\" if a key that is absent from a file is deleted, "
                    "else \"extract = delta\".");
    out->full = config_choice(c, extract, EXTRACTS, 0) == 0;
    read_parts(c, s, out);
    out->settle_seconds = read_settle(c, config_find(s, "settle"));
    out->done_marker = read_pattern(c, config_find(s, "done_marker"));
    out->checksum_file = read_pattern(c, config_find(s, "checksum_file"));
    const setting *every = config_find(s, "every");
    out->every_seconds = config_seconds(c, every);
    if (every && out->every_seconds == 0)
        config_fail(c, every->line, "\"every\" must be at least a second");
    out->max_rejects = config_threshold(c, config_find(s, "max_rejects"), (threshold){0, false});
    out->max_deleted = config_threshold(c, config_find(s, "max_deleted"), (threshold){20, true});
    out->max_deleted_is_set = config_find(s, "max_deleted") != NULL;
    out->guards_off = read_guards_off(c, config_find(s, "guards_off"));
    out->select_changed = config_choice(c, config_find(s, "select"), SELECTIONS, 0) == 1;
}

static const char *read_overlap(config *c, const setting *where)
{
    const char *text = config_text(c, where);
    if (!text)
        return NULL;
    static const char DIGITS[] = "0123456789";
    const size_t whole = strspn(text, DIGITS);
    const size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    if (whole > 0 && !text[whole + (fraction > 0 ? fraction + 1 : 0)])
        return text;
    const int64_t seconds = config_seconds(c, where);
    return arena_printf(c->a, "%02" PRId64 ":%02" PRId64 ":%02" PRId64, seconds / 3600,
                        seconds / 60 % 60, seconds % 60);
}

static void read_watermark(model_builder *b, source_builder *s)
{
    /* While it gave full extracts, the source had no watermark. */
    if (s->undated && s->source->full)
        return;
    const setting *where = config_find(s->section, "watermark");
    s->source->watermark = builder_column(b, s, where);
    s->source->overlap = read_overlap(b->config, config_find(s->section, "overlap"));
    if (where && s->source->full) {
        config_fail(b->config, where->line, "\"watermark\" needs \"extract = delta\"");
        config_hint(b->config, "In a full extract every row below the watermark would be deleted.");
    }
}

static names former_order_columns(model_builder *b, const source_builder *s)
{
    const dated_sections periods = builder_dated_sections(b, s);
    names columns = {0};
    for (const section *then = periods.items; then && then < periods.items + periods.count;
         then++) {
        const setting *where = config_find(then, "order_by");
        if (where && *where->value && (!s->undated || then->until < s->section->until))
            columns = names_union(b->a, columns, builder_column_names(b, s, where, where->value));
    }
    return columns;
}

static void read_order_by(model_builder *b, source_builder *s)
{
    const setting *where = config_find(s->section, "order_by");
    const names columns = builder_columns(b, s, where);
    if (columns.count == 0)
        return;
    s->source->order_columns = columns;
    s->source->order_by = columns.items[0];
    s->source->former_order_columns = former_order_columns(b, s);
    for (size_t i = 0; i < columns.count; i++) {
        const value_type type = model_type(s->source, columns.items[i]);
        if (type != TYPE_TEXT && type != TYPE_BOOLEAN)
            continue;
        config_fail(b->config, where->line,
                    "\"order_by\" needs a column whose declared type gives an order");
        config_hint(b->config, "Set type.%s to integer, decimal, date or timestamp.",
                    columns.items[i]);
    }
}

static void read_delete_when(model_builder *b, source_builder *s)
{
    const setting *where = config_find(s->section, "delete_when");
    if (!where)
        return;
    const size_t length = strcspn(where->value, "=");
    const char *rest = where->value + length + (where->value[length] == '=');
    const char *value = config_unquote(b->a, (span){rest, strlen(rest)});
    if (!*value || *rest == '=' || length == 0 || strchr("!<>", where->value[length - 1])) {
        config_fail(b->config, where->line, "\"delete_when\" must be <column> = <value>");
        config_hint(b->config, "For example: delete_when = op = D");
        return;
    }
    s->source->delete_value = value;
    s->source->delete_column =
        builder_column_in(b, s, where, arena_copy_bytes(b->a, where->value, length));
}

void builder_type_delete_when(model_builder *b, source_builder *s)
{
    source *out = s->source;
    const size_t index = out->delete_column ? model_type_index(out, out->delete_column) : NOT_FOUND;
    if (index == NOT_FOUND)
        return;
    buffer canonical = {0};
    buffer binary = {0};
    const span text = {out->delete_value, strlen(out->delete_value)};
    const char *misfit = value_parse(&out->types[index].format, text, &canonical, &binary);
    buffer_free(&binary);
    out->delete_canonical = buffer_finish(&canonical, b->a);
    if (!misfit && *out->delete_canonical)
        return;
    config_fail(b->config, config_find(s->section, "delete_when")->line,
                "\"delete_when\" compares column \"%s\" with \"%s\", which %s", out->delete_column,
                out->delete_value, misfit ? misfit : "is blank");
    config_hint(b->config, "Write the value as the files do, or change type.%s.",
                out->delete_column);
}

/* A source's files are archived in a folder of its name. */
static void check_name(config *c, const section *s)
{
    if (strcmp(s->name, "cache") != 0 && strcmp(s->name, "keys") != 0)
        return;
    config_fail(c, s->line, "a source cannot be named \"%s\"", s->name);
    config_hint(c, "The archive has a folder of that name for its own use. Choose another.");
}

/* The ledger records a label as a line of a config, so it must fit between quotes on one. */
static const char *read_label(config *c, const setting *s)
{
    const char *label = config_text(c, s);
    if (!label)
        return NULL;
    if (strpbrk(label, "\r\n"))
        config_fail(c, s->line, "\"record_source\" cannot hold a line end");
    else if (strchr(label, '"') && strchr(label, '\''))
        config_fail(c, s->line, "\"record_source\" cannot hold both kinds of quote");
    return label;
}

void builder_read_source(model_builder *b, source_builder *s)
{
    check_name(b->config, s->section);
    read_origin(b->config, s->section, s->source);
    read_delivery(b->config, s->section, s->source);
    s->source->keep_archive_seconds = config_retention(
        b->config, config_find(s->section, "keep_archive"), b->model->keep_archive_seconds);
    const char *label = read_label(b->config, config_find(s->section, "record_source"));
    s->source->record_source = text_equal(label, s->source->name) ? NULL : label;
    builder_read_format(b, s);
    builder_read_rules(b, s);
    const setting *optional = config_find(s->section, "optional");
    if (optional) {
        s->source->optional = builder_column_names(b, s, optional, optional->value);
        builder_columns(b, s, optional);
    }
    builder_read_types(b, s);
    read_watermark(b, s);
    read_order_by(b, s);
    read_delete_when(b, s);
}

/* Source `later` loads after source `earlier`. */
typedef struct {
    size_t later;
    size_t earlier;
} precedence;

typedef struct {
    precedence *items;
    size_t count;
} precedences;

/* Adds the rule unless it would close a cycle. */
static bool add_precedence(const model_builder *b, precedences *rules, precedence rule)
{
    bool *before = memory_new(b->model->source_count, sizeof *before);
    before[rule.earlier] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < rules->count; i++)
            if (before[rules->items[i].later] && !before[rules->items[i].earlier])
                grew = before[rules->items[i].earlier] = true;
    }
    const bool cycle = before[rule.later];
    free(before);
    if (!cycle)
        *ARENA_PUSH(b->a, rules->items, rules->count) = rule;
    return !cycle;
}

static void add_after(model_builder *b, precedences *rules, size_t later)
{
    const source *s = b->sources[later].source;
    for (size_t i = 0; i < s->after.count; i++) {
        const int line = config_find(b->sources[later].section, "after")->line;
        const source_builder *input = builder_source(b, line, s->after.items[i]);
        if (!input)
            return;
        if (input->source->select_changed) {
            config_fail(b->config, line, "source \"%s\" in \"after\" needs \"select = all\"",
                        input->source->name);
            config_hint(b->config, "With \"select = changed\" its stage lacks the unchanged rows.");
        }
        if (!add_precedence(b, rules, (precedence){later, (size_t)(input - b->sources)}))
            config_fail(b->config, line, "\"after\" forms a cycle through \"%s\" and \"%s\"",
                        s->name, input->source->name);
    }
}

static void add_lookups(const model_builder *b, precedences *rules, size_t later)
{
    const source *s = b->sources[later].source;
    for (size_t i = 0; i < s->feed_count; i++) {
        const target *t = s->feeds[i].target;
        for (size_t j = 0; j < t->lookup_count; j++) {
            const source *earlier = t->lookups[j].dimension->feeds[0]->source;
            add_precedence(b, rules, (precedence){later, (size_t)(earlier - b->model->sources)});
        }
    }
}

void builder_rank_sources(model_builder *b)
{
    precedences rules = {0};
    for (size_t i = 0; i < b->model->source_count; i++)
        add_after(b, &rules, i);
    /* Backwards, so that in a cycle of lookups the first name loads first. */
    for (size_t i = b->model->source_count; i-- > 0;)
        add_lookups(b, &rules, i);
    for (bool raised = true; raised;) {
        raised = false;
        for (size_t i = 0; i < rules.count; i++) {
            source *later = b->sources[rules.items[i].later].source;
            const source *earlier = b->sources[rules.items[i].earlier].source;
            if (later->rank <= earlier->rank) {
                later->rank = earlier->rank + 1;
                raised = true;
            }
        }
    }
}
