/* The command table, and the life of the process: arguments, signals, one handler, the result. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/command/commands.h"
#include "cli/output/print.h"
#include "common/base/version.h"

static const command_row COMMANDS[] = {
    {"run", command_run, "[SOURCE...]", 0, ANY_NUMBER, TAKES(SOURCE) | TAKES(FILE) | TAKES(DATE),
     "stage and load every new batch, in order"},
    {"stage", command_stage, "[SOURCE...]", 0, ANY_NUMBER,
     TAKES(SOURCE) | TAKES(FILE) | TAKES(DATE),
     "archive and stage new batches without loading them"},
    {"load", command_load, "[SOURCE...]", 0, ANY_NUMBER, TAKES(SOURCE), "load the staged batches"},
    {"diff", command_diff, "[SOURCE]", 0, 1, TAKES(BATCH) | TAKES(TARGET) | TAKES(FORMAT),
     "show what the next batch would change, or what a loaded one did"},
    {"status", command_status, "[SOURCE...]", 0, ANY_NUMBER, TAKES(SOURCE) | TAKES(CHECK),
     "show what is loaded, waiting or held, and what to do"},
    {"history", command_history, "[SOURCE...]", 0, ANY_NUMBER,
     TAKES(SOURCE) | TAKES(SINCE) | TAKES(UNTIL) | TAKES(BATCH) | TAKES(LIMIT),
     "show past runs and batches, and why one was slow"},
    {"rejects", command_rejects, "[SOURCE...]", 0, ANY_NUMBER,
     TAKES(SOURCE) | TAKES(BATCH) | TAKES(FORMAT),
     "show rejected rows with their file, line and reason"},
    {"accept", command_accept, "N", 1, 1, 0, "load held batch N despite its guard"},
    {"skip", command_skip, "N", 1, 1, 0, "set batch N aside for good"},
    {"rollback", command_rollback, "--from X [SOURCE...]", 0, ANY_NUMBER,
     TAKES(FROM) | TAKES(SOURCE) | TAKES(REREAD) | TAKES(DRY_RUN), "undo the batches from X on"},
    {"replay", command_replay, "[--from X] [SOURCE...]", 0, ANY_NUMBER,
     TAKES(FROM) | TAKES(SOURCE) | TAKES(WITHOUT) | TAKES(REREAD) | TAKES(TAKE_OVER) |
         TAKES(DRY_RUN),
     "undo the batches from X on and load them again from the archive"},
    {"archive", command_archive, "get N|FILE... [-o DIR] | pack [SOURCE...]", 1, ANY_NUMBER,
     TAKES(OUTPUT), "give back the files of batch N, or compress those in the archive"},
    {"prune", command_prune, "[--before DATE]", 0, 0, TAKES(BEFORE) | TAKES(DRY_RUN),
     "remove old files from the archive, and keep their rows as a baseline"},
    {"erase", command_erase, "NAME [KEY_PART...]", 1, ANY_NUMBER, TAKES(KEYS) | TAKES(DRY_RUN),
     "take a key and its values out of the warehouse and the archive"},
    {"import", command_import, "TARGET --query SQL [--connect URL] | --undo TARGET...", 1,
     ANY_NUMBER, TAKES(QUERY) | TAKES(CONNECT) | TAKES(UNDO) | TAKES(DRY_RUN),
     "take over a target's history from another tool's tables"},
    {"init", command_init, "FILE...", 1, ANY_NUMBER, 0, "draft a config from sample files"},
    {"check", command_check, "[SOURCE...]", 0, ANY_NUMBER, TAKES(SOURCE),
     "check the config, and the headers of new files"},
    {"verify", command_verify, "", 0, 0, TAKES(DEEP), "audit the warehouse and the archive"},
    {"explain", command_explain, "[SOURCE]", 0, 1, TAKES(BATCH) | TAKES(ANALYZE),
     "show the SQL and the plans of the next batch"},
    {"profile", command_profile, "[SOURCE]", 0, 1, TAKES(BATCH),
     "time each step of the next batch and name the bottleneck"},
    {"report", command_report, "-o FILE", 0, 0, TAKES(OUTPUT),
     "write one HTML page on the sources and their history"},
    {"changes", command_changes, "--target TABLE [--since CURSOR]", 0, 0,
     TAKES(TARGET) | TAKES(SINCE), "stream the rows that a copy of a target lacks, as JSON Lines"},
    {"export", command_export, "dbt [-o FILE]", 1, 1, TAKES(OUTPUT),
     "write a dbt sources.yml with the tables, keys and freshness"},
    {"sql", command_sql, "[QUERY]", 0, 1, TAKES(FORMAT),
     "query the warehouse; without a query, read one or start psql"},
    {"server", command_server, "start|stop|status", 1, 1, 0, "control the private server"},
};

/* Tidying up needs answers from the server. To end without it is as safe as a kill. */
enum { TIDY_UP_SECONDS = 5 };

static void on_alarm(int number)
{
    static const char MESSAGE[] =
        "error: interrupted, and could not tidy up in time\n"
        "hint: The server may not be answering. The next run finishes the job.\n";
    (void)number;
    const ssize_t written = write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    (void)written;
    _exit(EXIT_FAILED);
}

static void on_stop_signal(int number)
{
    static atomic_bool asked_before;
    const int saved = errno;
    if (atomic_exchange(&asked_before, true)) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    (void)signal(SIGALRM, on_alarm);
    alarm(TIDY_UP_SECONDS);
    db_interrupt();
    errno = saved;
}

/* Unlike SIG_IGN, a handler is not inherited by the programs that we start. */
static void on_ignored_signal(int number)
{
    (void)number;
}

/* Without SA_RESTART a signal ends a wait for a pipe. With SA_NODEFER a second one gets through
 * while the first still tries to reach a server that is gone. */
static void handle_signals(void)
{
    const struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_NODEFER};
    const struct sigaction ignore = {.sa_handler = on_ignored_signal, .sa_flags = SA_RESTART};
    struct sigaction hangup;
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &stop, NULL);
    sigaction(SIGPIPE, &ignore, NULL);
    sigaction(SIGXFSZ, &ignore, NULL);
    /* A scheduler may leave us its signal settings. With SIGCHLD ignored, children leave no exit
     * status. */
    (void)signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A closed standard stream would lend its number to a socket or an archive file. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            _exit(EXIT_FAILED);
}

static bool dispatch(session *s, command_table known, dv_error *err)
{
    const bool version = options_have(&s->args, OPTION_VERSION);
    if (!version && !options_have(&s->args, OPTION_HELP))
        return s->args.command->handler(s, err);
    const char *text = version ? "dvload " DV_VERSION : options_help(s->a, known, s->args.command);
    session_set(s, version ? "version" : "help", export_text(version ? DV_VERSION : text));
    if (s->format != FORMAT_JSON)
        print_block(stdout, TONE_PLAIN, 0, text);
    return true;
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    handle_signals();
    arena *a = arena_new();
    const command_table known = {COMMANDS, COUNT_OF(COMMANDS)};
    dv_error err = {0};
    command_line args;
    const bool understood = options_read(a, known, argc, argv, &args, &err);
    session *s = session_new(a, &args);
    const bool ok = understood && dispatch(s, known, &err);
    const exit_status status = session_finish(s, ok ? NULL : &err);
    arena_free(a);
    return (int)status;
}
