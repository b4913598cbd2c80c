/* A lexer that knows PostgreSQL's strings, quoted names and comments, so that it never looks inside
 * one. Everything else is a word or a single character. */
#ifndef DV_COMMON_DB_SQL_TOKEN_H
#define DV_COMMON_DB_SQL_TOKEN_H

typedef enum { TOKEN_END, TOKEN_UNCLOSED, TOKEN_WORD, TOKEN_NAME, TOKEN_OTHER } sql_token_kind;

typedef struct {
    sql_token_kind kind;
    const char *start;
    const char *end;
} sql_token;

/* The first token at or after `from`. An unclosed one starts and ends at `from`. */
sql_token sql_token_next(const char *from);

#endif
