/* A query as a list of words, and what the word at a position is. A position before the first word
 * has wrapped round, and like one behind the last it is no word. */
#ifndef DV_STAGE_LINEAGE_QUERY_WORDS_H
#define DV_STAGE_LINEAGE_QUERY_WORDS_H

#include "common/model/model.h"

typedef struct {
    const char *text; /* a name in lower case or without its quotes, a constant, or a sign */
    bool is_name;
    bool is_no_keyword; /* it is quoted, or a name behind a dot */
} query_word;

typedef struct {
    query_word *items;
    size_t count;
} query_words;

query_words query_words_split(arena *a, const char *query);

/* Whether that keyword or sign is there; or one of a list that ends with NULL. */
bool word_is(query_words w, size_t at, const char *text);
bool word_is_among(query_words w, size_t at, const char *const *texts);

bool word_is_name(query_words w, size_t at);
bool word_is_set_operator(query_words w, size_t at);

/* A name that is no function, qualifier, type or alias. Most keywords pass for one. */
bool word_is_column(query_words w, size_t at);

/* Whether a select list ends there. */
bool word_ends_list(query_words w, size_t at);

/* The next position, or the one behind the parenthesis or bracket that closes the one at `at`. */
size_t word_skip(query_words w, size_t at);

/* The comma behind the item that starts at `at`, or the end of its list. */
size_t word_item_end(query_words w, size_t at);

/* The names in the parentheses that open at `open`, as in "(a, b)" or "(a text, b int)". */
names word_name_list(arena *a, query_words w, size_t open);

#endif
