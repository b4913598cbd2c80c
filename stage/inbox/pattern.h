/* Patterns for file names: *, {date}, {date:FORMAT}, {part} and {file}. */
#ifndef DV_STAGE_INBOX_PATTERN_H
#define DV_STAGE_INBOX_PATTERN_H

#include "common/base/text.h"
#include "common/time/clock.h"

#define NO_PART INT64_C(-1)

typedef struct pattern_token pattern_token;

typedef struct {
    const char *text;
    const char *folder; /* the leading folders without a placeholder, with their last slash */
    size_t depth;       /* how many folders follow them */
    const char *prefix; /* how every matching name after `folder` starts */
    names parts;        /* what {part} stands for, numbered from 1; none for numbers */
    bool has_date;
    bool has_part;
    bool has_file;
    bool has_star;
    const pattern_token *tokens;
    size_t token_count;
} pattern;

typedef struct {
    instant date; /* NO_INSTANT without one */
    int64_t part;
    int64_t part_total; /* as in 2of3, or the number of named parts; else NO_PART */
    span file;
    span date_text; /* as a plain {date} and {part} are spelled; else empty */
    span part_text;
} pattern_values;

/* DV_USAGE if the text is no pattern. */
const pattern *pattern_compile(arena *a, const char *text, dv_error *err);
const pattern *pattern_compile_with_parts(arena *a, const char *text, names parts, dv_error *err);

/* What a setting's pattern has. False for NULL, and for a text that is no pattern. */
bool pattern_has_date(arena *a, const char *text);
bool pattern_has_part(arena *a, const char *text);

/* Whether a sidecar's pattern names one file for a whole delivery, and not one for each part. */
bool pattern_covers_all_parts(arena *a, const char *text);

/* The same pattern with a star for each {part}. */
const pattern *pattern_with_any_part(arena *a, const pattern *p);

/* `name` is the path after the pattern's `folder`. The case of its ending does not count. */
bool pattern_match(const pattern *p, span name, pattern_values *out);

/* The same for a data file, which may also have the ending of a compression. */
bool pattern_match_file(const pattern *p, const char *name, pattern_values *out);

/* The name that the pattern gives to these values. A star stays. */
const char *pattern_spell(arena *a, const pattern *p, pattern_values values);

/* Whether files in this folder, or below it, could match. */
bool pattern_match_folder(const pattern *p, span name);

#endif
