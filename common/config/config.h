/* A config file as sections of known keys, and readers for their values.
 *
 * A config remembers its first mistake and ignores later ones, so a caller may read many values
 * and ask config_ok once. After a mistake each reader gives its fallback or an empty result.
 *
 * Lines are numbered through all the files of a config, so only config_place and config_other_line
 * may show one. */
#ifndef DV_COMMON_CONFIG_CONFIG_H
#define DV_COMMON_CONFIG_CONFIG_H

#include "common/model/model.h"

/* The longest name of a section, role or lookup. Tables and columns add a prefix and suffix. */
enum { CONFIG_NAME_BYTES = 40 };

/* The kinds of target keep their numbers. */
typedef enum {
    SECTION_HUB = TARGET_HUB,
    SECTION_LINK = TARGET_LINK,
    SECTION_SATELLITE = TARGET_SATELLITE,
    SECTION_DIMENSION = TARGET_DIMENSION,
    SECTION_FACT = TARGET_FACT,
    SECTION_PIT = TARGET_PIT,
    SECTION_BRIDGE = TARGET_BRIDGE,
    SECTION_SOURCE,
    SECTION_WAREHOUSE,
} section_kind;

extern const char *const CONFIG_SECTION_NAMES[];

typedef struct {
    const char *key;     /* "files", or with its dot "type." */
    const char *subject; /* the name after the dot; else empty */
    const char *value;   /* without its comment; empty only in a dated section, for "not set" */
    const char *written; /* the same as the file has it, with any ${NAME} */
    int line;
    unsigned source_kinds; /* for a source's key: a bit for each source_kind that takes it */
} setting;

typedef struct {
    section_kind kind;
    const char *name;
    const char *title; /* [source customer] */
    bool dated;        /* [source customer until 2026-03-02] */
    instant until;     /* the last instant that a dated section covers */
    int line;
    setting *settings;
    size_t count;
} section;

typedef struct {
    const char *path;
    int lines_before; /* in the files that were read before it */
} config_file;

/* A variable's value, or a part of it, as a message might quote it. */
typedef struct {
    const char *name;
    const char *text;
    int only_line; /* a single word counts only in a mistake on its own line; else 0 */
} config_secret;

typedef struct {
    arena *a;
    const char *path; /* of the main file */
    config_file *files;
    size_t file_count;
    config_secret *secrets;
    size_t secret_count;
    int fault_line; /* of the first mistake */
    dv_error *err;
    size_t mistakes;
    section *sections;
    size_t count;
} config;

/* Fills in the sections of a config that has its arena, path and error: those of the text, and then
 * those of the files that it includes. */
bool config_read(config *c, span text);

/* The title of a dated section, with its date spelled as briefly as it can be. */
const char *config_dated_title(arena *a, const char *name, instant until);

bool config_ok(const config *c);

/* A line, as "dvload.ini:12". */
const char *config_place(const config *c, int line);

/* For a message about `line`: "line 12", or "line 12 of crm.ini" if `other` is in another file. */
const char *config_other_line(const config *c, int line, int other);

/* How a source's key must be written to have this value, which may hold a "${". */
const char *config_escape(arena *a, const char *key, const char *value);

/* These return false. A hint belongs to the mistake just before it. Both show ${NAME} in the
 * place of a value from the environment. */
bool config_fail(config *c, int line, const char *format, ...) DV_PRINTF(3, 4);
bool config_hint(config *c, const char *format, ...) DV_PRINTF(2, 3);
bool config_unknown(config *c, int line, const char *what, const char *name, names choices);

/* A mistake, and false, if the name of a section, role or lookup is too long. */
bool config_check_name(config *c, int line, const char *name);

/* NULL if the key is not there, which for config_require is a mistake. */
const setting *config_find(const section *s, const char *key);
const setting *config_find_subject(const section *s, const char *key, const char *subject);
const setting *config_require(config *c, const section *s, const char *key);

/* Mistakes: `key` without `other`, and `key` with `other`. */
void config_needs(config *c, const section *s, const char *key, const char *other);
void config_excludes(config *c, const section *s, const char *key, const char *other);

/* The readers below take NULL for a key that is not there. */

/* Without the blanks, and then the quotes, around it. */
const char *config_unquote(arena *a, span text);
const char *config_text(config *c, const setting *s);

/* The items of a list, which is the setting's value or a part of it. */
names config_items(config *c, const setting *s, const char *list);

/* The same, with their quotes. */
names config_written_items(config *c, const setting *s, const char *list);

/* The value of an item that is a constant in single quotes, or NULL. */
const char *config_constant(arena *a, const char *item);

/* A list of sections or roles, normalised; and a single one. */
names config_names(config *c, const setting *s);
const char *config_name(config *c, const setting *s);

/* The index of the value among `words`, which end with NULL. */
size_t config_choice(config *c, const setting *s, const char *const *words, size_t fallback);
bool config_boolean(config *c, const setting *s, bool fallback);

/* A whole number from `least` to `most` in `text`, which is the value or one of its items. */
size_t config_number_in(config *c, const setting *s, const char *text, size_t least, size_t most);
size_t config_number(config *c, const setting *s, size_t least, size_t most, size_t fallback);

size_t config_bytes(config *c, const setting *s, size_t fallback);
int64_t config_seconds(config *c, const setting *s);
int64_t config_retention(config *c, const setting *s, int64_t fallback); /* 0 for "forever" */
threshold config_threshold(config *c, const setting *s, threshold fallback);

/* One ASCII character, perhaps quoted or by its name. "none" is 0. */
char config_character(config *c, const setting *s, char fallback);

#endif
