#include "cli/output/progress_bar.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "common/ledger/ledger_query.h"
#include "common/thread/thread_pool.h"

enum { PATIENCE_SECONDS = 2 };
enum { TICKS_A_SECOND = 8, SECONDS_A_LINE = 30, BAR_COLUMNS = 20, SPARE_CONNECTIONS = 8 };

struct progress_bar {
    async_call ticker;
    const progress *counters;
    const char *url;
    const char *publish_sql;
    size_t jobs;
    bool on_terminal;
    db *conn; /* the thread's own */
    bool crowded;

    pthread_mutex_t mutex; /* guards the rest, and the screen */
    pthread_cond_t wake;
    bool stopping;
    bool drawn;
    int64_t run_id;
    double since;
    int64_t bytes;       /* of the batch that is being read, or 0 */
    int64_t head_start;  /* of those, what was staged ahead before the step began */
    int64_t done_before; /* the counter then, which runs on from batch to batch */
    char activity[256];
};

/* Progress is worth neither a wait nor a connection that the load may still need. */
static const char ROOM[] =
    "SET statement_timeout = 500; SET synchronous_commit = off;\n"
    "SELECT least(current_setting('max_connections')::integer - count(datid),\n"
    "             (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user)\n"
    "                 - count(*) FILTER (WHERE usename = session_user),\n"
    "             (SELECT nullif(datconnlimit, -1) FROM pg_database\n"
    "               WHERE datname = current_database())\n"
    "                 - count(*) FILTER (WHERE datname = current_database()))\n"
    "  FROM pg_stat_activity";

static const char *bar(arena *a, double share)
{
    char *cells = arena_printf(a, "[%*s] ", BAR_COLUMNS, "");
    memset(cells + 1, '#', (size_t)(share * BAR_COLUMNS));
    return cells;
}

static const char *describe(const progress_bar *t, arena *a, bool with_bar)
{
    const double elapsed = clock_seconds() - t->since;
    const int64_t gained = t->counters->bytes_done - t->done_before;
    const int64_t done = t->head_start + gained;
    if (gained <= 0 || done >= t->bytes)
        return arena_printf(a, "%s, %s", t->activity, humanize_seconds(a, elapsed));
    const double share = (double)done / (double)t->bytes;
    const double rate = (double)gained / elapsed;
    return arena_printf(a, "%s%.0f%%, %s/s, %s left: %s", with_bar ? bar(a, share) : "",
                        share * 100, humanize_bytes(a, (int64_t)rate),
                        humanize_seconds(a, (double)(t->bytes - done) / rate), t->activity);
}

static void erase(progress_bar *t)
{
    if (t->drawn)
        print_bytes(stderr, "\r\033[K", 4);
    t->drawn = false;
}

static void draw(progress_bar *t, arena *a)
{
    struct winsize window = {0};
    const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 8;
    const char *text = print_shorten(a, describe(t, a, true), (known ? window.ws_col : 80U) - 5U);
    print_bytes(stderr, "\r", 1);
    print_text(stderr, TONE_PLAIN, "%s", text);
    print_bytes(stderr, "\033[K", 3);
    t->drawn = true;
}

/* Failures are ignored: the next second tries again. A pooler does not tell how much room it
 * has, so it gets its connection back at once. */
static void publish(progress_bar *t, arena *a, int64_t run_id, const char *line)
{
    dv_error ignored;
    if (!t->conn) {
        t->conn = db_open_another(t->url, PATIENCE_SECONDS, &ignored);
        if (!t->conn)
            return;
        db_limit_silence(t->conn, PATIENCE_SECONDS);
        const db_rows *room = db_query(t->conn, a, ROOM, DB_NO_ARGS, &ignored);
        t->crowded = !room || db_integer(room, 0, 0) < (int64_t)t->jobs + SPARE_CONNECTIONS;
    }
    const db_rows *published =
        db_query(t->conn, a, t->publish_sql, DB_ARGS(text_number(a, run_id), line), &ignored);
    if (!published || t->crowded || db_is_pooled(t->conn)) {
        db_close(t->conn);
        t->conn = NULL;
    }
}

/* Called with the mutex held, which it lets go of while it talks to the server. */
static void tick(progress_bar *t, int64_t count)
{
    arena *a = arena_new();
    if (t->on_terminal)
        draw(t, a);
    else if (count % (SECONDS_A_LINE * TICKS_A_SECOND) == 0)
        print_line(stderr, TONE_PLAIN, "%.19sZ %s", clock_iso(a, clock_now()),
                   describe(t, a, false));
    if (count % TICKS_A_SECOND == 0 && t->run_id > 0 && !t->crowded) {
        const char *line = describe(t, a, false);
        const int64_t run_id = t->run_id;
        pthread_mutex_unlock(&t->mutex);
        publish(t, a, run_id, line);
        pthread_mutex_lock(&t->mutex);
    }
    arena_free(a);
}

static void keep_ticking(void *argument)
{
    progress_bar *t = argument;
    pthread_mutex_lock(&t->mutex);
    for (int64_t count = 1; !t->stopping; count++) {
        const double due = clock_seconds() + 1.0 / TICKS_A_SECOND;
        const struct timespec deadline = {(time_t)due, (long)((due - (double)(time_t)due) * 1e9)};
        while (!t->stopping &&
               pthread_cond_clockwait(&t->wake, &t->mutex, CLOCK_MONOTONIC, &deadline) == 0)
            continue;
        if (!t->stopping)
            tick(t, count);
    }
    erase(t);
    pthread_mutex_unlock(&t->mutex);
    db_close(t->conn);
}

progress_bar *progress_bar_start(const warehouse *w, const progress *counters)
{
    progress_bar *t = ARENA_NEW(w->a, progress_bar, 1);
    *t = (progress_bar){.counters = counters,
                        .url = w->url,
                        .publish_sql = ledger_query_progress_sql(w, w->a),
                        .jobs = w->model->jobs,
                        .on_terminal = print_is_terminal(stderr),
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .wake = PTHREAD_COND_INITIALIZER,
                        .since = clock_seconds(),
                        .activity = "starting"};
    if (!async_call_start_background(&t->ticker, keep_ticking, t))
        return NULL;
    return t;
}

void progress_bar_stop(progress_bar *t)
{
    if (!t)
        return;
    pthread_mutex_lock(&t->mutex);
    t->stopping = true;
    pthread_cond_signal(&t->wake);
    pthread_mutex_unlock(&t->mutex);
    async_call_wait(&t->ticker);
}

void progress_bar_announce(progress_bar *t, int64_t run_id, const char *activity, int64_t bytes)
{
    if (!t)
        return;
    pthread_mutex_lock(&t->mutex);
    (void)snprintf(t->activity, sizeof t->activity, "%s", activity);
    text_repair(t->activity, strlen(t->activity));
    t->run_id = run_id;
    t->since = clock_seconds();
    t->bytes = bytes;
    t->done_before = t->counters->bytes_done;
    const int64_t unread = t->counters->bytes_total - t->done_before;
    t->head_start = unread > 0 && unread < bytes ? bytes - unread : 0;
    pthread_mutex_unlock(&t->mutex);
}

void progress_bar_hide(progress_bar *t)
{
    if (!t)
        return;
    pthread_mutex_lock(&t->mutex);
    erase(t);
}

void progress_bar_show(progress_bar *t)
{
    if (t)
        pthread_mutex_unlock(&t->mutex);
}
