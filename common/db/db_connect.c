/* No signal ends libpq's blocking connect, and its polling one neither goes on to the next host
 * after a timeout nor looks up a name without blocking. So a thread makes the blocking call, and is
 * left behind after an interrupt. */
#include "common/db/db_connect.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/thread/interrupt.h"
#include "common/thread/thread_pool.h"

typedef struct {
    arena *a;
    const char *url;
    const char *timeout;
} connect_request;

/* libpq ends the user's part at the first "@" before any "/", even behind a "?". With a bare "@" or
 * "/" in a password, it takes a piece of the password for a host or a port, and would
 * quote that. */
static bool splits_password(const char *after_scheme)
{
    const size_t user_length = strcspn(after_scheme, "@/");
    const bool has_user = after_scheme[user_length] == '@';
    const size_t query_at = strcspn(after_scheme, "?");
    if (has_user && query_at < user_length &&
        memchr(after_scheme + query_at, '=', user_length - query_at))
        return true;
    const char *host = has_user ? after_scheme + user_length + 1 : after_scheme;
    if (host[strcspn(host, "@?")] == '@')
        return true;
    const char *colon = host + strcspn(host, ":/?[");
    if (has_user || *colon != ':')
        return false;
    const char after_port = colon[1 + strspn(colon + 1, "0123456789")];
    return after_port != '\0' && !strchr("/?,", after_port);
}

/* libpq quotes what it cannot parse. */
static bool check_url(const char *url, dv_error *err)
{
    const char *scheme_end = strstr(url, "://");
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const bool readable = options || (!scheme_end && !strpbrk(url, "=@:"));
    PQconninfoFree(options);
    if (readable && !(scheme_end && splits_password(scheme_end + strlen("://"))))
        return true;
    error_set(err, DV_USAGE, "cannot read the database URL");
    return error_hint(err,
                      "Write postgresql://user:password@host:port/database, with any @, / or "
                      "%% in the password as %%40, %%2F or %%25.");
}

static void *call_server(void *argument)
{
    const connect_request *request = argument;
    /* What stands before the URL, the URL may override. */
    const char *const settings[][2] = {
        {"connect_timeout", request->timeout},
        {"keepalives_idle", DB_KEEPALIVE_IDLE},
        {"keepalives_interval", DB_KEEPALIVE_INTERVAL},
        {"keepalives_count", DB_KEEPALIVE_COUNT},
        {"tcp_user_timeout", DB_UNANSWERED_MS},
        {"dbname", request->url},
        {"client_encoding", "UTF8"},
        {"fallback_application_name", "dvload"},
    };
    const char *keys[COUNT_OF(settings) + 1] = {0};
    const char *values[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    PGconn *pg = PQconnectdbParams(keys, values, 1);
    arena_free(request->a);
    return pg;
}

static const char *without_word(arena *a, const char *text, const char *word)
{
    const size_t length = strlen(word);
    buffer out = {0};
    for (const char *at = text; *at;) {
        const bool found = strncmp(at, word, length) == 0 && !isalnum((unsigned char)at[length]) &&
                           (at == text || !isalnum((unsigned char)at[-1]));
        buffer_add(&out, found ? "..." : at, found ? strlen("...") : 1);
        at += found ? length : 1;
    }
    return buffer_finish(&out, a);
}

static const char *without_words(arena *a, const char *text, const char *words)
{
    char *rest = NULL;
    for (const char *word = strtok_r(arena_copy(a, words), " ,=", &rest); word;
         word = strtok_r(NULL, " ,=", &rest))
        text = without_word(a, text, word);
    return text;
}

/* The server's quote marks follow its lc_messages, so this goes by the URL's values. No message has
 * a password, and a gap would give away one that is a common word. */
static const char *without_url(arena *a, const char *text, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return without_words(a, text, url);
    for (const PQconninfoOption *o = options; o->keyword; o++)
        if (o->val && *o->dispchar != '*')
            text = without_words(a, text, o->val);
    PQconninfoFree(options);
    return text;
}

/* libpq has a line for each host that it tried, with advice indented below it. It starts the line
 * with the address, in English, since dvload sets no locale. */
static void explain(const PGconn *pg, db_address address, dv_error *err)
{
    arena *a = arena_new();
    names causes = {0};
    char *rest = NULL;
    for (const char *line = strtok_r(arena_copy(a, PQerrorMessage(pg)), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (*line == '\t')
            continue;
        const char *address_end = strstr(line, " failed: ");
        if (address.secret && address_end)
            line = address_end + strlen(" failed: ");
        names_add_new(a, &causes, address.secret ? without_url(a, line, address.url) : line);
    }
    error_set(err, DV_DISCONNECTED, "could not connect to %s database: %s",
              address.secret ? "its" : "the", names_join(a, causes, "; "));
    arena_free(a);
}

PGconn *db_connect(db_address address, dv_error *err)
{
    if (!interrupt_check(err) || !check_url(address.url, err))
        return NULL;
    arena *a = arena_new();
    connect_request *request = ARENA_NEW(a, connect_request, 1);
    *request = (connect_request){
        .a = a,
        .url = arena_copy(a, address.url),
        .timeout = getenv("PGCONNECT_TIMEOUT") ? "" : text_number(a, address.seconds)};
    void *pg = NULL;
    if (!thread_pool_call_interruptibly(call_server, request, &pg, err))
        return NULL;
    if (PQstatus(pg) == CONNECTION_OK)
        return pg;
    explain(pg, address, err);
    PQfinish(pg);
    return NULL;
}

int64_t db_connect_timeout(PGconn *pg)
{
    int64_t seconds = 0;
    PQconninfoOption *options = PQconninfo(pg);
    for (const PQconninfoOption *o = options; o && o->keyword; o++)
        if (o->val && text_equal(o->keyword, "connect_timeout"))
            seconds = strtoll(o->val, NULL, 10);
    PQconninfoFree(options);
    return seconds;
}
