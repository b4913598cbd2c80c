/* Extracts that come down a pipe: a command's standard output, or our own standard input. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stage/fetch/fetch_file.h"

enum {
    READ_BYTES = 64 * 1024,
    TAIL_BYTES = 1500,
    POLL_MS = 100,    /* between checks for an interrupt */
    EXIT_POLL_MS = 2, /* between checks for the command's exit */
    GRACE_MS = 1000,  /* from SIGTERM to SIGKILL */
};

typedef struct {
    pid_t pid;
    int output; /* -1 from its end on */
    int errors;
    buffer tail; /* of its standard error */
} child_process;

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

static char **environment(arena *a, const source *s, instant date)
{
    static const char *const LEFT_OUT[] = {"DVLOAD_URL=", "DVLOAD_SOURCE=", "DVLOAD_DATE="};
    char **list = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++) {
        bool keep = true;
        for (size_t i = 0; i < COUNT_OF(LEFT_OUT); i++)
            keep = keep && strncmp(*variable, LEFT_OUT[i], strlen(LEFT_OUT[i])) != 0;
        if (keep)
            *ARENA_PUSH(a, list, count) = *variable;
    }
    *ARENA_PUSH(a, list, count) = arena_printf(a, "DVLOAD_SOURCE=%s", s->name);
    *ARENA_PUSH(a, list, count) = arena_printf(a, "DVLOAD_DATE=%s", clock_brief(a, date));
    *ARENA_PUSH(a, list, count) = NULL;
    return list;
}

/* The command gets a session of its own, so that it can be ended with all its children. A prompt
 * for a password then fails at once; in a background group it would hang. Gives 0 or an errno. */
static int spawn(arena *a, const model *m, const source *s, instant date, const int to[2],
                 pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to[0], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, to[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, m->directory);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    /* Not every /bin/sh has pipefail. Under the name "sh", bash follows POSIX. */
    char *arguments[] = {arena_copy(a, "sh"), arena_copy(a, "-o"),       arena_copy(a, "pipefail"),
                         arena_copy(a, "-c"), arena_copy(a, s->command), NULL};
    const int failure =
        posix_spawn(pid, "/bin/bash", &actions, &attributes, arguments, environment(a, s, date));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void close_pipe(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool start(arena *a, const model *m, const source *s, instant date, child_process *c,
                  dv_error *err)
{
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool ok = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
              fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0;
    if (ok) {
        errno = spawn(a, m, s, date, (int[]){output[1], errors[1]}, &c->pid);
        ok = errno == 0;
    }
    if (!ok)
        error_system(err, "could not start the command of source \"%s\"", s->name);
    close_pipe(&output[1]);
    close_pipe(&errors[1]);
    c->output = output[0];
    c->errors = errors[0];
    return ok;
}

static void read_errors(child_process *c)
{
    buffer *tail = &c->tail;
    const ssize_t n = read(c->errors, buffer_reserve(tail, READ_BYTES), READ_BYTES);
    if (n == 0)
        close_pipe(&c->errors);
    tail->length += n > 0 ? (size_t)n : 0;
    if (tail->length > TAIL_BYTES) {
        memmove(tail->data, tail->data + tail->length - TAIL_BYTES, TAIL_BYTES);
        tail->length = TAIL_BYTES;
    }
}

/* It is not reaped, so its id still names its process group. */
static bool has_exited(const child_process *c)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)c->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* It does not wait for the end of standard error, which a daemon such as ssh's may keep open. */
static bool follow(const source *s, child_process *c, fetch_file *file, dv_error *err)
{
    double last_heard = clock_seconds();
    while (c->output >= 0 || !has_exited(c)) {
        struct pollfd pipes[] = {{.fd = c->output, .events = POLLIN},
                                 {.fd = c->errors, .events = POLLIN}};
        if (poll(pipes, COUNT_OF(pipes), c->output >= 0 ? POLL_MS : EXIT_POLL_MS) > 0)
            last_heard = clock_seconds();
        else if (s->timeout_seconds > 0 &&
                 clock_seconds() - last_heard > (double)s->timeout_seconds)
            return fetch_timed_out(s, err);
        bool ended = false;
        if (!interrupt_check(err))
            return false;
        if (pipes[0].revents && !pump(c->output, file, &ended, err))
            return false;
        if (ended)
            close_pipe(&c->output);
        if (pipes[1].revents)
            read_errors(c);
    }
    if (c->errors >= 0)
        read_errors(c);
    return true;
}

static void end_group(const child_process *c)
{
    (void)kill(-c->pid, SIGTERM);
    for (int waited = 0; waited < GRACE_MS && !has_exited(c); waited += EXIT_POLL_MS)
        (void)poll(NULL, 0, EXIT_POLL_MS);
    (void)kill(-c->pid, SIGKILL);
}

static int reap(const child_process *c)
{
    int status = -1;
    while (waitpid(c->pid, &status, 0) < 0 && errno == EINTR)
        ;
    return status;
}

/* The command's text may hold a secret, so no message shows it. */
static bool check_exit(const source *s, child_process *c, int status, dv_error *err)
{
    if (status == 0)
        return true;
    if (WIFSIGNALED(status))
        error_set(err, DV_FAILED, "the command of source \"%s\" was ended by signal %d", s->name,
                  WTERMSIG(status));
    else
        error_set(err, DV_FAILED, "the command of source \"%s\" exited with status %d", s->name,
                  WEXITSTATUS(status));
    buffer *tail = &c->tail;
    while (tail->length > 0 && strchr("\r\n ", tail->data[tail->length - 1]))
        tail->length--;
    text_repair(tail->data, tail->length);
    if (tail->length > 0)
        error_detail(err, "Its standard error ends: %.*s", (int)tail->length, tail->data);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 128 + SIGPIPE)
        return error_hint(err,
                          "A program in the pipeline was cut off by the next one, as by \"head\". "
                          "If that is meant, write it as { PROGRAM || true; }.");
    return error_hint(err, "Nothing was loaded. The next run starts the command again.");
}

bool fetch_command(arena *a, const model *m, const source *s, instant date, fetched *out,
                   dv_error *err)
{
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    child_process c = {0};
    bool ok = start(a, m, s, date, &c, err);
    if (ok) {
        ok = follow(s, &c, &file, err);
        if (!ok)
            end_group(&c);
        const int status = reap(&c);
        ok = ok && check_exit(s, &c, status, err);
    }
    close_pipe(&c.output);
    close_pipe(&c.errors);
    buffer_free(&c.tail);
    if (out->file.bytes == 0)
        out->rows = 0;
    return fetch_file_close(&file, ok, err);
}
