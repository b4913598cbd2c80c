/* Extracts that come down a pipe: a command's standard output, or our own standard input. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "stage/fetch/fetch_file.h"
#include "stage/io/child.h"

enum {
    READ_BYTES = 64 * 1024,
    POLL_MS = 100, /* between checks for an interrupt */
};

/* Moves what there is to read into the file. */
static bool pump(int fd, fetch_file *file, bool *ended, dv_error *err)
{
    char bytes[READ_BYTES];
    const ssize_t n = read(fd, bytes, sizeof bytes);
    *ended = n == 0;
    if (n < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    if (n < 0)
        return error_system(err, "could not read the extract");
    return fetch_file_write(file, (span){bytes, (size_t)n}, err);
}

bool fetch_standard_input(arena *a, const model *m, const source *s, instant date, fetched *out,
                          dv_error *err)
{
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    bool ok = true;
    for (bool ended = false; ok && !ended;) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&input, 1, POLL_MS) > 0)
            ok = pump(STDIN_FILENO, &file, &ended, err);
        /* Ctrl-C also ends the program that writes, which must not pass for the extract's end. */
        if (ok)
            ok = interrupt_check(err);
    }
    return fetch_file_close(&file, ok, err);
}

static bool explain_failure(const source *s, child_outcome outcome, dv_error *err)
{
    if (outcome.state == CHILD_SILENT)
        return fetch_timed_out(s, err);
    if (outcome.state == CHILD_EXITED && outcome.number == 128 + SIGPIPE)
        return error_hint(err,
                          "A program in the pipeline was cut off by the next one, as by \"head\". "
                          "If that is meant, write it as { PROGRAM || true; }.");
    if (outcome.state == CHILD_EXITED || outcome.state == CHILD_KILLED)
        return error_hint(err, "Nothing was loaded. The next run starts the command again.");
    return false;
}

bool fetch_command(arena *a, const model *m, const source *s, instant date, fetched *out,
                   dv_error *err)
{
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    const char *variables[] = {arena_printf(a, "DVLOAD_SOURCE=%s", s->name),
                               arena_printf(a, "DVLOAD_DATE=%s", clock_brief(a, date))};
    child *c =
        child_start(&(child_spec){.title = arena_printf(a, "the command of source \"%s\"", s->name),
                                  .command = s->command,
                                  .directory = m->directory,
                                  .environment = {variables, COUNT_OF(variables)},
                                  .timeout_seconds = s->timeout_seconds});
    buffer bytes = {0};
    bool ok = true;
    do {
        bytes.length = 0;
        if (byte_source_read(child_output(c), &bytes, READ_BYTES, err))
            ok = fetch_file_write(&file, buffer_span(&bytes), err);
        else
            ok = explain_failure(s, child_look(c), err);
    } while (ok && bytes.length > 0);
    buffer_free(&bytes);
    child_close(c);
    if (out->file.bytes == 0)
        out->rows = 0;
    return fetch_file_close(&file, ok, err);
}
