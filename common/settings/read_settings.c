/* source -> canonical settings -> a batch's record of them -> what today's config must say to read
 * that batch again. Ledgers and journals keep these lines, so their spelling must never change. */
#include <ctype.h>
#include <stdlib.h>

#include "common/config/config.h"
#include "common/model/identifier.h"
#include "common/settings/read_settings_parts.h"
#include "common/time/date_parser.h"

static const char TYPE_KEY[] = "type.";
static const char NULL_KEY[] = "null.";
static const char DERIVE_KEY[] = "derive.";
static const char NEXT_LINE[] = "\n    ";

/* The keys that matter to every batch. */
static const char *const FILE_KEYS[] = {
    "extract",       "encoding", "header", "columns", "widths",  "skip_lines",   "quote",
    "escape",        "null",     "trim",   "trailer", "comment", "header_lines", "footer_lines",
    "record_source", "format",   "member", "sheet",   "convert"};

key_value *read_settings_find(key_values list, const char *key)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i].key, key) == 0)
            return &list.items[i];
    return NULL;
}

const char *read_settings_value(key_values list, const char *key)
{
    const key_value *found = read_settings_find(list, key);
    return found ? found->value : "";
}

void read_settings_put(arena *a, key_values *list, const char *key, const char *value)
{
    key_value *place = read_settings_find(*list, key);
    if (!place)
        place = ARENA_PUSH(a, list->items, list->count);
    *place = (key_value){key, value};
}

static const char *replaced(arena *a, const char *text, const char *old, const char *fresh)
{
    buffer out = {0};
    for (const char *found = NULL; (found = strstr(text, old)); text = found + strlen(old))
        buffer_printf(&out, "%.*s%s", (int)(found - text), text, fresh);
    buffer_add_text(&out, text);
    return buffer_finish(&out, a);
}

const char *read_settings_line(arena *a, key_value line)
{
    return arena_printf(a, "%s =%s%s", line.key, *line.value ? " " : "",
                        replaced(a, line.value, "\n", NEXT_LINE));
}

static key_values read_lines(arena *a, names lines)
{
    key_values list = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const size_t length = strcspn(line, " =");
        const char *value = line + length + strspn(line + length, " ");
        value += *value == '=';
        *ARENA_PUSH(a, list.items, list.count) =
            (key_value){arena_copy_bytes(a, line, length),
                        replaced(a, value + (*value == ' '), NEXT_LINE, "\n")};
    }
    return list;
}

/* In quotes if it has one of the signs, or starts or ends in a way that would be lost. */
static const char *quoted(arena *a, const char *text, const char *signs)
{
    const bool plain = *text && !strpbrk(text, signs) && !strchr("\"' \t", *text) &&
                       !strchr(", \t", text[strlen(text) - 1]);
    const char quote = strchr(text, '"') ? '\'' : '"';
    return plain || strchr(text, quote) ? text : arena_printf(a, "%c%s%c", quote, text, quote);
}

static const char *unquoted(arena *a, const char *text)
{
    return config_unquote(a, (span){text, strlen(text)});
}

static const char *character_text(arena *a, char sign)
{
    static const key_value NAMED[] = {{"", "none"},   {"\t", "tab"},      {" ", "space"},
                                      {",", "comma"}, {";", "semicolon"}, {"\\", "backslash"}};
    for (size_t i = 0; i < COUNT_OF(NAMED); i++)
        if (*NAMED[i].key == sign)
            return NAMED[i].value;
    const bool visible = sign > ' ' && sign < 0x7f && !isalnum((unsigned char)sign);
    return visible ? arena_printf(a, "%c", sign) : arena_printf(a, "\\x%02x", (unsigned)sign);
}

static const char *encoding_text(arena *a, const char *name)
{
    static const key_value SYNONYMS[] = {{"cp125", "windows-125"},
                                         {"iso8859-", "iso-8859-"},
                                         {"iso_8859-", "iso-8859-"},
                                         {"utf16", "utf-16"},
                                         {"utf32", "utf-32"}};
    char *lower = arena_copy(a, name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < COUNT_OF(SYNONYMS); i++)
        if (strncmp(lower, SYNONYMS[i].key, strlen(SYNONYMS[i].key)) == 0)
            return replaced(a, lower, SYNONYMS[i].key, SYNONYMS[i].value);
    return text_equal(lower, "latin1") ? "iso-8859-1" : lower;
}

static const char *zone_text(arena *a, const timezone_rules *zone)
{
    if (!zone || text_equal(timezone_name(zone), "Etc/UTC"))
        return "";
    const char *name = timezone_name(zone);
    int32_t seconds = 0;
    if (date_read_offset((span){name, strlen(name)}, &seconds) != strlen(name) || seconds % 60)
        return name;
    if (seconds == 0)
        return "";
    return arena_printf(a, "%c%02d:%02d", seconds < 0 ? '-' : '+', abs(seconds) / 3600,
                        abs(seconds) / 60 % 60);
}

static const char *null_text(arena *a, names words)
{
    const names sorted = identifier_sorted(a, words);
    names items = {0};
    for (size_t i = 0; i < sorted.count; i++)
        if (i == 0 || !text_equal(sorted.items[i], sorted.items[i - 1]))
            names_add(a, &items, quoted(a, sorted.items[i], ",;#"));
    return names_join(a, items, ", ");
}

static const char *type_text(arena *a, value_type type, const char *pattern)
{
    if (!pattern || !*pattern)
        return value_type_name(type);
    return quoted(a, arena_printf(a, "%s %s", value_type_name(type), quoted(a, pattern, "")), ";#");
}

static void add(arena *a, key_values *list, const char *key, const char *value)
{
    if (*value)
        *ARENA_PUSH(a, list->items, list->count) = (key_value){key, value};
}

static void describe_format(arena *a, key_values *list, const source *s)
{
    const file_format *f = &s->format;
    const bool fixed = f->width_count > 0;
    if (f->kind != FILE_BY_NAME)
        add(a, list, "format", file_kind_word(f->kind));
    if (f->member)
        add(a, list, "member", quoted(a, f->member, ";#"));
    if (f->sheet)
        add(a, list, "sheet", quoted(a, f->sheet, ";#"));
    /* A command may hold a secret. */
    if (f->convert)
        add(a, list, "convert", text_digest(a, f->convert));
    if (f->encoding)
        add(a, list, "encoding", encoding_text(a, f->encoding));
    if (f->long_delimiter)
        add(a, list, "delimiter", quoted(a, f->long_delimiter, ";#"));
    else if (f->delimiter && !(s->query && f->delimiter == ','))
        add(a, list, "delimiter", character_text(a, f->delimiter));
    if (!fixed && f->quote != '"')
        add(a, list, "quote", character_text(a, f->quote));
    if (f->escape)
        add(a, list, "escape", character_text(a, f->escape));
    if (!f->has_header)
        add(a, list, "header", "no");
    add(a, list, "columns", names_join(a, f->columns, ", "));
    names widths = {0};
    for (size_t i = 0; i < f->width_count; i++)
        names_add(a, &widths, text_number(a, (int64_t)f->widths[i]));
    add(a, list, "widths", names_join(a, widths, ", "));
    if (f->skip_lines > 0)
        add(a, list, "skip_lines", text_number(a, (int64_t)f->skip_lines));
    add(a, list, "null", null_text(a, f->null_words));
    if (f->trim == (fixed ? TRIM_NO : TRIM_YES))
        add(a, list, "trim", fixed ? "no" : "yes");
    if (f->total_rows != TOTALS_REJECT)
        add(a, list, "total_rows", f->total_rows == TOTALS_SKIP ? "skip" : "keep");
    if (f->trailer)
        add(a, list, "trailer", quoted(a, f->trailer, ";#"));
    if (f->comment)
        add(a, list, "comment", quoted(a, f->comment, ";#"));
    if (f->extra_header_lines > 0)
        add(a, list, "header_lines", text_number(a, (int64_t)f->extra_header_lines + 1));
    if (f->footer_lines > 0)
        add(a, list, "footer_lines", text_number(a, (int64_t)f->footer_lines));
    for (size_t i = 0; i < f->column_null_count; i++)
        add(a, list, arena_printf(a, "%s%s", NULL_KEY, f->column_nulls[i].column),
            null_text(a, f->column_nulls[i].words));
}

static bool is_number(value_type type)
{
    return type == TYPE_INTEGER || type == TYPE_DECIMAL;
}

static bool is_time(value_type type)
{
    return type == TYPE_DATE || type == TYPE_TIMESTAMP;
}

static bool has_short_year(const value_format *f)
{
    return is_time(f->type) && f->pattern && strstr(f->pattern, "%y");
}

/* Columns disagree only where the source leaves a key unset and a lookup inherits it. */
static const char *agreed(const char *so_far, const char *next)
{
    return !so_far || text_equal(so_far, next) ? next : "";
}

static int by_key(const void *x, const void *y)
{
    return strcmp(((const key_value *)x)->key, ((const key_value *)y)->key);
}

static void describe_types(arena *a, key_values *list, const source *s)
{
    const size_t first = list->count;
    const char *mark = NULL;
    const char *zone = NULL;
    const char *pivot = NULL;
    for (size_t i = 0; i < s->type_count; i++) {
        const value_format *f = &s->types[i].format;
        add(a, list, arena_printf(a, "%s%s", TYPE_KEY, s->types[i].column),
            type_text(a, f->type, f->pattern));
        if (is_number(f->type))
            mark = agreed(mark, !f->decimal_mark ? "" : character_text(a, f->decimal_mark));
        if (f->type == TYPE_TIMESTAMP)
            zone = agreed(zone, zone_text(a, f->zone));
        if (is_time(f->type))
            pivot = agreed(pivot, f->pivot_year ? text_number(a, f->pivot_year) : "");
    }
    if (list->count > first)
        qsort(list->items + first, list->count - first, sizeof *list->items, by_key);
    add(a, list, "decimal_mark", mark ? mark : "");
    add(a, list, "timezone", zone ? zone : "");
    add(a, list, "pivot_year", pivot ? pivot : "");
}

static const char *delete_when_text(arena *a, const source *s)
{
    if (!s->delete_column)
        return "";
    return arena_printf(a, "%s = %s", s->delete_column, quoted(a, s->delete_value, ";#"));
}

key_values read_settings_describe(arena *a, const source *s)
{
    key_values list = {0};
    read_settings_put(a, &list, "extract", s->full ? "full" : "delta");
    if (s->record_source)
        add(a, &list, "record_source", quoted(a, s->record_source, ";#"));
    describe_format(a, &list, s);
    describe_types(a, &list, s);
    add(a, &list, "delete_when", delete_when_text(a, s));
    add(a, &list, "order_by", names_join(a, s->order_columns, ", "));
    for (size_t i = 0; i < s->rule_count; i++)
        add(a, &list, s->rules[i].key, read_settings_query(a, s->rules[i].expression));
    if (s->kind == SOURCE_STAGE_QUERY)
        add(a, &list, "query", read_settings_query(a, s->query));
    return list;
}

names read_settings_of(arena *a, const source *s)
{
    const key_values list = read_settings_describe(a, s);
    names lines = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &lines, read_settings_line(a, list.items[i]));
    return lines;
}

const char *read_settings_label(arena *a, const char *source_name, names settings)
{
    const key_values lines = read_lines(a, settings);
    const char *value = read_settings_value(lines, "record_source");
    const char *old_name = read_settings_value(lines, READ_SETTINGS_OLD_NAME);
    if (*value)
        return unquoted(a, value);
    return *old_name ? old_name : source_name;
}

names read_settings_renewed(arena *a, const source *s, names before)
{
    names lines = read_settings_of(a, s);
    const key_value *old_name = read_settings_find(read_lines(a, before), READ_SETTINGS_OLD_NAME);
    if (old_name)
        names_add(a, &lines, read_settings_line(a, *old_name));
    return lines;
}

/* A column of a batch, which an alias may have renamed since. */
static const char *name_today(const source *s, const char *column)
{
    for (size_t i = 0; i < s->format.alias_count; i++)
        if (names_have(s->format.aliases[i].headers, column))
            return s->format.aliases[i].column;
    return column;
}

static value_format read_type(arena *a, const char *value)
{
    const char *text = unquoted(a, value);
    const size_t length = strcspn(text, " ");
    value_format format = {.pattern = unquoted(a, text + length)};
    for (value_type type = TYPE_TEXT; type <= TYPE_BOOLEAN; type++)
        if (strncmp(value_type_name(type), text, length) == 0)
            format.type = type;
    return format;
}

/* A format matters as far as it means something to the column's type both then and now. */
static void need_types(arena *a, key_values *needs, const source *s, key_values then, names header)
{
    bool numbers = false;
    bool timestamps = false;
    bool short_years = false;
    for (size_t i = 0; i < then.count; i++) {
        if (strncmp(then.items[i].key, TYPE_KEY, strlen(TYPE_KEY)) != 0)
            continue;
        const char *column = name_today(s, then.items[i].key + strlen(TYPE_KEY));
        if (!identifier_among(header, column))
            continue;
        const value_format was = read_type(a, then.items[i].value);
        const value_type type = model_type(s, column);
        numbers |= is_number(was.type) && is_number(type);
        short_years |= has_short_year(&was) && is_time(type);
        timestamps |= was.type == TYPE_TIMESTAMP && type == TYPE_TIMESTAMP;
        if ((is_time(was.type) && is_time(type)) || (was.type == TYPE_BOOLEAN && type == was.type))
            read_settings_put(a, needs, arena_printf(a, "%s%s", TYPE_KEY, column),
                              type_text(a, type, was.pattern));
    }
    if (numbers)
        read_settings_put(a, needs, "decimal_mark", read_settings_value(then, "decimal_mark"));
    if (timestamps)
        read_settings_put(a, needs, "timezone", read_settings_value(then, "timezone"));
    if (short_years)
        read_settings_put(a, needs, "pivot_year", read_settings_value(then, "pivot_year"));
}

/* Each column of the batch must have the words that it had, or none if it had none. */
static void need_column_nulls(arena *a, key_values *needs, const source *s, key_values then,
                              names header)
{
    for (size_t i = 0; i < header.count; i++)
        *ARENA_PUSH(a, needs->items, needs->count) =
            (key_value){arena_printf(a, "%s%s", NULL_KEY, header.items[i]), ""};
    for (size_t i = 0; i < then.count; i++) {
        if (strncmp(then.items[i].key, NULL_KEY, strlen(NULL_KEY)) != 0)
            continue;
        const char *column = name_today(s, then.items[i].key + strlen(NULL_KEY));
        if (identifier_among(header, column))
            read_settings_put(a, needs, arena_printf(a, "%s%s", NULL_KEY, column),
                              then.items[i].value);
    }
}

/* A rule on a column that the batch lacks deletes nothing, so today's may stay. */
static void need_delete_when(arena *a, key_values *needs, const source *s, const char *rule,
                             names header)
{
    const size_t length = strcspn(rule, " ");
    const char *column = name_today(s, arena_copy_bytes(a, rule, length));
    if (identifier_among(header, column))
        read_settings_put(a, needs, "delete_when", arena_printf(a, "%s%s", column, rule + length));
    else if (s->delete_column && identifier_among(header, s->delete_column))
        read_settings_put(a, needs, "delete_when", "");
    else
        read_settings_put(a, needs, "delete_when", delete_when_text(a, s));
}

/* An order of other types, or none, is a change of the model, which no dated section can undo. */
static void need_order_by(arena *a, key_values *needs, const source *s, key_values then)
{
    names columns = {0};
    for (const char *at = read_settings_value(then, "order_by"); *at; at += strspn(at, ", ")) {
        const char *column = arena_copy_bytes(a, at, strcspn(at, ","));
        const char *type = read_settings_value(then, arena_printf(a, "%s%s", TYPE_KEY, column));
        const value_type was = read_type(a, type).type;
        if (columns.count == s->order_columns.count ||
            was != model_type(s, s->order_columns.items[columns.count]))
            return;
        at += strlen(column);
        names_add(a, &columns, name_today(s, column));
    }
    if (columns.count == s->order_columns.count)
        read_settings_put(a, needs, "order_by", names_join(a, columns, ", "));
}

static bool is_rule(const char *key)
{
    return strncmp(key, DERIVE_KEY, strlen(DERIVE_KEY)) == 0 || text_equal(key, "where") ||
           strncmp(key, "check.", strlen("check.")) == 0;
}

/* The batch must have the rules that it had, and no others. What they derived joins its header. */
static void need_rules(arena *a, key_values *needs, const source *s, key_values then, names *header)
{
    for (const key_value *line = then.items; line < then.items + then.count; line++) {
        if (is_rule(line->key))
            read_settings_put(a, needs, line->key, line->value);
        if (strncmp(line->key, DERIVE_KEY, strlen(DERIVE_KEY)) == 0)
            names_add_new(a, header, line->key + strlen(DERIVE_KEY));
    }
    for (size_t i = 0; i < s->rule_count; i++)
        if (!read_settings_find(then, s->rules[i].key))
            read_settings_put(a, needs, s->rules[i].key, "");
}

key_values read_settings_needs(arena *a, const source *s, const batch *b)
{
    const key_values then = read_lines(a, b->settings);
    key_values needs = {0};
    for (size_t i = 0; i < COUNT_OF(FILE_KEYS); i++)
        read_settings_put(a, &needs, FILE_KEYS[i], read_settings_value(then, FILE_KEYS[i]));
    /* A source that was renamed may keep its old name as its label. */
    if (text_equal(s->record_source, read_settings_label(a, b->source, b->settings)))
        read_settings_put(a, &needs, "record_source", quoted(a, s->record_source, ";#"));
    const char *delimiter = read_settings_value(then, "delimiter");
    read_settings_put(a, &needs, "delimiter",
                      s->query && text_equal(delimiter, "comma") ? "" : delimiter);
    if (read_settings_find(then, "total_rows"))
        read_settings_put(a, &needs, "total_rows", read_settings_value(then, "total_rows"));
    if (read_settings_find(then, "query") && s->kind == SOURCE_STAGE_QUERY)
        read_settings_put(a, &needs, "query", read_settings_value(then, "query"));

    names header = {0};
    for (size_t i = 0; i < b->header.count; i++)
        names_add(a, &header, name_today(s, b->header.items[i]));
    need_rules(a, &needs, s, then, &header);
    header = identifier_sorted(a, header);
    need_types(a, &needs, s, then, header);
    need_column_nulls(a, &needs, s, then, header);
    need_delete_when(a, &needs, s, read_settings_value(then, "delete_when"), header);
    need_order_by(a, &needs, s, then);
    return needs;
}

bool read_settings_same(const char *key, const char *x, const char *y)
{
    if (strcmp(x, y) == 0)
        return true;
    /* To stop rejecting rows of totals only lets more in, and skipped ones were not loaded. */
    if (strcmp(key, "total_rows") == 0)
        return !*x || (!*y && text_equal(x, "skip"));
    return (strcmp(key, "query") == 0 || is_rule(key)) && read_settings_same_query(x, y);
}

const key_value *read_settings_unmet(key_values needs, key_values given)
{
    for (size_t i = 0; i < needs.count; i++) {
        const key_value *need = &needs.items[i];
        if (!read_settings_same(need->key, need->value, read_settings_value(given, need->key)))
            return need;
    }
    return NULL;
}

bool read_settings_differ(arena *a, const model *m, const batch *b)
{
    const source *s = model_source_at(m, b->source, b->extract_dts);
    if (!s)
        return false;
    if (b->settings.count == 0)
        return !text_equal(b->signature, s->signature);
    return read_settings_unmet(read_settings_needs(a, s, b), read_settings_describe(a, s)) != NULL;
}
