/* No thread is needed: a read waits on the program's three pipes at once, and feeds its input and
 * drains its standard error until there is output. */
#include "stage/io/child.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/thread/interrupt.h"
#include "common/time/clock.h"

enum {
    READ_BYTES = 64 * 1024,
    PIPE_BYTES = 1024 * 1024,
    TAIL_BYTES = 1500,
    POLL_MS = 100,    /* between checks for an interrupt */
    EXIT_POLL_MS = 2, /* between checks for the program's exit */
    GRACE_MS = 1000,  /* from SIGTERM to SIGKILL */
};

struct child {
    arena *arena;
    const char *title;
    int64_t timeout_seconds;
    pid_t pid;    /* 0 once it is reaped */
    int pipes[3]; /* our ends of its standard streams; -1 from their end on */
    child_outcome outcome;

    byte_source input; /* cleared at its end */
    buffer pending;    /* of the input */
    size_t sent;       /* of `pending` */
    buffer tail;       /* of its standard error */
};

/* Starting */

static char **argument_vector(arena *a, const child_spec *spec)
{
    /* Not every /bin/sh has pipefail. Under the name "sh", bash follows POSIX. */
    const char *shell[] = {"sh", "-o", "pipefail", "-c", spec->command};
    const names words = spec->command ? (names){shell, COUNT_OF(shell)} : spec->arguments;
    char **vector = ARENA_NEW(a, char *, words.count + 1);
    for (size_t i = 0; i < words.count; i++)
        vector[i] = arena_copy(a, words.items[i]);
    return vector;
}

static bool same_variable(const char *x, const char *y)
{
    const size_t length = strcspn(x, "=");
    return length == strcspn(y, "=") && memcmp(x, y, length) == 0;
}

static char **environment(arena *a, names changes)
{
    char **list = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++) {
        bool keep = !same_variable(*variable, "DVLOAD_URL");
        for (size_t i = 0; i < changes.count; i++)
            keep = keep && !same_variable(*variable, changes.items[i]);
        if (keep)
            *ARENA_PUSH(a, list, count) = *variable;
    }
    for (size_t i = 0; i < changes.count; i++)
        if (strchr(changes.items[i], '='))
            *ARENA_PUSH(a, list, count) = arena_copy(a, changes.items[i]);
    *ARENA_PUSH(a, list, count) = NULL;
    return list;
}

/* The program gets a session of its own, so that it can be ended with all its children. A prompt
 * for a password then fails at once; in a background group it would hang. Gives 0 or an errno. */
static int spawn(child *c, const child_spec *spec, const int theirs[3])
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs[STDOUT_FILENO], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs[STDERR_FILENO], STDERR_FILENO);
    if (spec->input.read)
        posix_spawn_file_actions_adddup2(&actions, theirs[STDIN_FILENO], STDIN_FILENO);
    else if (spec->input_file > 0)
        posix_spawn_file_actions_adddup2(&actions, spec->input_file, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (spec->directory)
        posix_spawn_file_actions_addchdir_np(&actions, spec->directory);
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

    char **arguments = argument_vector(c->arena, spec);
    pid_t pid = 0;
    const int failure =
        posix_spawnp(&pid, spec->command ? "/bin/bash" : arguments[0], &actions, &attributes,
                     arguments, environment(c->arena, spec->environment));
    c->pid = failure == 0 ? pid : 0;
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

/* Gives 0 or an errno. */
static int open_pipe(int stream, int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    *ours = ends[stream == STDIN_FILENO];
    *theirs = ends[stream != STDIN_FILENO];
    if (stream != STDERR_FILENO)
        (void)fcntl(*ours, F_SETPIPE_SZ, PIPE_BYTES);
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
}

child *child_start(const child_spec *spec)
{
    arena *a = arena_new();
    child *c = ARENA_NEW(a, child, 1);
    *c = (child){.arena = a,
                 .title = arena_copy(a, spec->title),
                 .timeout_seconds = spec->timeout_seconds,
                 .pipes = {-1, -1, -1},
                 .input = spec->input};
    int theirs[3] = {-1, -1, -1};
    int failure = 0;
    for (int i = spec->input.read ? STDIN_FILENO : STDOUT_FILENO; i < 3 && failure == 0; i++)
        failure = open_pipe(i, &c->pipes[i], &theirs[i]);
    if (failure == 0)
        failure = spawn(c, spec, theirs);
    for (int i = 0; i < 3; i++)
        close_pipe(&theirs[i]);
    if (failure != 0)
        c->outcome = (child_outcome){
            .state = failure == ENOENT ? CHILD_NOT_FOUND : CHILD_NOT_STARTED, .number = failure};
    return c;
}

/* Ending */

/* It is not reaped, so its id still names its process group. */
static bool has_exited(const child *c)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)c->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

static child_outcome reap(child *c)
{
    int status = -1;
    while (waitpid(c->pid, &status, 0) < 0 && errno == EINTR)
        ;
    c->pid = 0;
    if (WIFSIGNALED(status))
        return (child_outcome){.state = CHILD_KILLED, .number = WTERMSIG(status)};
    return (child_outcome){.state = CHILD_EXITED, .number = WEXITSTATUS(status)};
}

static void end_group(child *c)
{
    (void)kill(-c->pid, SIGTERM);
    for (int waited = 0; waited < GRACE_MS && !has_exited(c); waited += EXIT_POLL_MS)
        (void)poll(NULL, 0, EXIT_POLL_MS);
    (void)kill(-c->pid, SIGKILL);
    (void)reap(c);
}

void child_close(child *c)
{
    if (!c)
        return;
    /* First, or the program would take the end of the pipe for the end of its input. */
    if (c->pid != 0)
        end_group(c);
    for (int i = 0; i < 3; i++)
        close_pipe(&c->pipes[i]);
    buffer_free(&c->pending);
    buffer_free(&c->tail);
    arena_free(c->arena);
}

child_outcome child_look(child *c)
{
    buffer *tail = &c->tail;
    size_t length = tail->length;
    while (length > 0 && strchr("\r\n ", tail->data[length - 1]))
        length--;
    char *errors = arena_copy_bytes(c->arena, length > 0 ? tail->data : "", length);
    text_repair(errors, length);
    c->outcome.errors = errors;
    return c->outcome;
}

/* Reading */

static bool take_input(child *c, dv_error *err)
{
    c->pending.length = c->sent = 0;
    if (!byte_source_read(c->input, &c->pending, PIPE_BYTES, err))
        return false;
    if (c->pending.length == 0) {
        c->input = (byte_source){0};
        close_pipe(&c->pipes[STDIN_FILENO]);
    }
    return true;
}

static bool feed(child *c, dv_error *err)
{
    if (c->sent == c->pending.length)
        return take_input(c, err);
    const ssize_t n =
        write(c->pipes[STDIN_FILENO], c->pending.data + c->sent, c->pending.length - c->sent);
    if (n < 0 && errno != EINTR && errno != EAGAIN)
        close_pipe(&c->pipes[STDIN_FILENO]);
    c->sent += n > 0 ? (size_t)n : 0;
    return true;
}

static bool read_pipe(int *fd, buffer *out, size_t most)
{
    const ssize_t n = read(*fd, buffer_reserve(out, most), most);
    if (n == 0)
        close_pipe(fd);
    out->length += n > 0 ? (size_t)n : 0;
    return n >= 0 || errno == EINTR || errno == EAGAIN;
}

static void read_errors(child *c)
{
    buffer *tail = &c->tail;
    if (c->pipes[STDERR_FILENO] >= 0)
        (void)read_pipe(&c->pipes[STDERR_FILENO], tail, READ_BYTES);
    if (tail->length > TAIL_BYTES) {
        memmove(tail->data, tail->data + tail->length - TAIL_BYTES, TAIL_BYTES);
        tail->length = TAIL_BYTES;
    }
}

/* Until there is output, or an outcome. It does not wait for the end of standard error, which a
 * daemon such as ssh's may keep open. */
static bool follow(child *c, buffer *out, size_t most, dv_error *err)
{
    const size_t before = out->length;
    double last_heard = clock_seconds();
    while (c->outcome.state == CHILD_RUNNING && out->length == before) {
        struct pollfd ready[] = {{.fd = c->pipes[STDIN_FILENO], .events = POLLOUT},
                                 {.fd = c->pipes[STDOUT_FILENO], .events = POLLIN},
                                 {.fd = c->pipes[STDERR_FILENO], .events = POLLIN}};
        const bool has_output = c->pipes[STDOUT_FILENO] >= 0;
        const bool heard = poll(ready, COUNT_OF(ready), has_output ? POLL_MS : EXIT_POLL_MS) > 0;
        if (!interrupt_check(err))
            return false;
        if (ready[STDIN_FILENO].revents && !feed(c, err))
            return false;
        if (ready[STDOUT_FILENO].revents && !read_pipe(&c->pipes[STDOUT_FILENO], out, most))
            return error_system(err, "could not read the output of %s", c->title);
        if (ready[STDERR_FILENO].revents)
            read_errors(c);

        if (c->pipes[STDOUT_FILENO] < 0 && has_exited(c)) {
            read_errors(c);
            c->outcome = reap(c);
        } else if (heard) {
            last_heard = clock_seconds();
        } else if (c->timeout_seconds > 0 &&
                   clock_seconds() - last_heard > (double)c->timeout_seconds) {
            end_group(c);
            c->outcome.state = CHILD_SILENT;
        }
    }
    return true;
}

static bool fail(child *c, dv_error *err)
{
    const child_outcome o = child_look(c);
    if (o.state == CHILD_EXITED) {
        error_set(err, DV_FAILED, "%s exited with status %d", c->title, o.number);
    } else if (o.state == CHILD_KILLED) {
        error_set(err, DV_FAILED, "%s was ended by signal %d", c->title, o.number);
    } else if (o.state == CHILD_SILENT) {
        error_set(err, DV_FAILED, "%s was silent for %" PRId64 " s, and was ended", c->title,
                  c->timeout_seconds);
    } else {
        errno = o.number;
        error_system(err, "could not start %s", c->title);
    }
    if (o.errors[0])
        error_detail(err, "Its standard error ends: %s", o.errors);
    return false;
}

static bool read_output(void *context, buffer *out, size_t most, dv_error *err)
{
    child *c = context;
    if (!follow(c, out, most, err))
        return false;
    if (c->outcome.state == CHILD_RUNNING)
        return true;
    if (c->outcome.state != CHILD_EXITED || c->outcome.number != 0)
        return fail(c, err);
    while (c->input.read)
        if (!take_input(c, err))
            return false;
    return true;
}

byte_source child_output(child *c)
{
    return (byte_source){read_output, c};
}
