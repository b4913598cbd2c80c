#include "cli/command/psql.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/text.h"

static void add_setting(buffer *out, const char *keyword, const char *value)
{
    buffer_printf(out, "%s='", keyword);
    for (; *value; value++)
        buffer_printf(out, "%s%c", *value == '\'' || *value == '\\' ? "\\" : "", *value);
    buffer_add_text(out, "' ");
}

/* Any user can read a command line, so the password travels in the environment. psql asks for the
 * other secrets, such as a key's pass phrase, itself. */
static const char *without_secrets(arena *a, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    buffer settings = {0};
    if (!options)
        add_setting(&settings, "dbname", url);
    for (const PQconninfoOption *o = options; o && o->keyword; o++) {
        if (o->val && text_equal(o->keyword, "password"))
            setenv("PGPASSWORD", o->val, 1);
        else if (o->val && *o->dispchar != '*' && !strstr(o->keyword, "scram_"))
            add_setting(&settings, o->keyword, o->val);
    }
    PQconninfoFree(options);
    return buffer_finish(&settings, a);
}

bool psql_start(arena *a, const char *url, dv_error *err)
{
    execlp("psql", "psql", "--dbname", without_secrets(a, url), (char *)NULL);
    error_system(err, "could not start psql");
    return error_hint(err,
                      "Install PostgreSQL's client, or give a query: dvload sql \"SELECT 1\".");
}
