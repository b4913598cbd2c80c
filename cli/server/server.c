/* Starts and stops the private server; cli/server/server_home.h has the layout of its folder.
 *
 * Process ids in files mean nothing after a reboot, so two facts decide instead: the server runs
 * if its socket answers, and the folder is free if the `alive` lock can be had. Every PostgreSQL
 * process inherits that lock, so it outlasts an orphaned initdb or a crashed server's backends. */
#include "cli/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/server/server_create.h"
#include "common/db/db.h"

enum { PATIENCE_SECONDS = 600, PAUSE_NANOSECONDS = 5000000, LOG_BYTES = 4 << 20 };

static bool has_data(const server_home *home)
{
    return faccessat(home->pg, "data", F_OK, 0) == 0;
}

static bool is_ready(arena *a, const server_home *home)
{
    pid_t pid;
    return strstr(server_home_read(a, home, "data/postmaster.pid"), "\nready") &&
           server_home_answers(home, &pid);
}

static int open_file(const server_home *home, const char *name, dv_error *err)
{
    const int file =
        openat(home->folder, name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        error_system(err, "could not open \"%s/%s\"", home->path, name);
    return file;
}

/* `*lock` is -1 if another process has it. */
static bool try_lock(const server_home *home, const char *name, int *lock, dv_error *err)
{
    *lock = open_file(home, name, err);
    if (*lock < 0)
        return false;
    if (flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    const bool busy = errno == EWOULDBLOCK;
    if (!busy)
        error_system(err, "could not lock \"%s/%s\"", home->path, name);
    close(*lock);
    *lock = -1;
    return busy;
}

static bool pause_since(const server_home *home, double start, dv_error *err)
{
    nanosleep(&(const struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    if (clock_seconds() - start < PATIENCE_SECONDS)
        return interrupt_check(err);
    error_set(err, DV_FAILED, "it is still busy after %d seconds", PATIENCE_SECONDS);
    return error_hint(err, "See \"%s/log\", and try again.", home->path);
}

/* Waits until no other dvload starts or stops the server. The lock's descriptor, or -1. */
static int lock_control(const server_home *home, dv_error *err)
{
    const double start = clock_seconds();
    for (;;) {
        int lock = -1;
        if (!try_lock(home, "turn", &lock, err) || lock >= 0)
            return lock;
        if (!pause_since(home, start, err))
            return -1;
    }
}

/* PostgreSQL refuses to start if another process now has the id in its old lock files. They stay
 * only for a server that somebody started on these data by hand. */
static void clear_stale_locks(arena *a, const server_home *home)
{
    const long pid = strtol(server_home_read(a, home, "data/postmaster.pid"), NULL, 10);
    struct stat its;
    struct stat ours;
    if (stat(arena_printf(a, "/proc/%ld/cwd", pid), &its) == 0 &&
        fstatat(home->pg, "data", &ours, 0) == 0 && its.st_dev == ours.st_dev &&
        its.st_ino == ours.st_ino)
        return;
    unlinkat(home->pg, "data/postmaster.pid", 0);
    unlinkat(home->pg, SERVER_SOCKET ".lock", 0);
}

/* Passes the `alive` lock on to a new server. Its shared segments are files among its data, since
 * logind removes any others at the user's last logout, and a container's /dev/shm is small. */
static bool launch(arena *a, server_home *home, int log, dv_error *err)
{
    const char *const argv[] = {"postgres",
                                "-D" SERVER_PG "/data",
                                "--listen_addresses=",
                                "--port=" SERVER_PORT,
                                "--unix_socket_directories=" SERVER_PG,
                                "--unix_socket_permissions=0700",
                                "--dynamic_shared_memory_type=mmap",
                                NULL};
    server_programs programs;
    clear_stale_locks(a, home);
    if (!server_programs_find(a, home, &programs, err))
        return false;
    if (!has_data(home) && !server_create(a, &programs, err))
        return false;
    if (!server_programs_launch(a, &programs, argv, log, err))
        return false;
    close(home->alive);
    home->alive = -1;
    return true;
}

/* Launches a server, once, as soon as no other PostgreSQL process works on the folder. */
static bool await_ready(arena *a, server_home *home, int log, bool *started, dv_error *err)
{
    const off_t log_start = lseek(log, 0, SEEK_END);
    const double start = clock_seconds();
    while (!is_ready(a, home)) {
        if (!try_lock(home, "alive", &home->alive, err))
            return false;
        if (home->alive < 0) {
            if (!pause_since(home, start, err))
                return false;
            continue;
        }
        if (*started) {
            error_set(err, DV_FAILED, "PostgreSQL ended at once");
            error_detail(err, "%s", server_programs_output(a, log, log_start));
            return error_hint(err, "Its log is \"%s/log\".", home->path);
        }
        if (!launch(a, home, log, err))
            return false;
        *started = true;
    }
    return true;
}

static bool bring_up(arena *a, server_home *home, bool *started, dv_error *err)
{
    struct stat status;
    if (fstatat(home->folder, "log", &status, 0) == 0 && status.st_size > LOG_BYTES)
        renameat(home->folder, "log", home->folder, "log.old");
    const int log = open_file(home, "log", err);
    if (log < 0)
        return false;
    const bool ok = await_ready(a, home, log, started, err);
    close(log);
    return ok;
}

static bool bring_down(server_home *home, dv_error *err)
{
    const double start = clock_seconds();
    bool asked = false;
    for (;;) {
        pid_t pid = 0;
        if (!asked && server_home_answers(home, &pid)) {
            if (pid <= 0)
                return error_set(err, DV_FAILED, "it runs in another container");
            if (kill(pid, SIGINT) != 0 && errno != ESRCH)
                return error_system(err, "could not signal process %d", pid);
            asked = true;
        }
        if (!try_lock(home, "alive", &home->alive, err))
            return false;
        if (home->alive >= 0)
            return true;
        if (!pause_since(home, start, err))
            return false;
    }
}

static bool describe(arena *a, const server_home *home, bool running, server_state *out,
                     dv_error *err)
{
    out->directory = home->path;
    out->exists = has_data(home);
    out->running = running;
    out->url = running ? server_home_url(a, home, err) : NULL;
    return !running || out->url;
}

bool server_status(arena *a, const model *m, server_state *out, dv_error *err)
{
    server_home home;
    pid_t pid;
    *out = (server_state){0};
    const bool ok = server_home_open(a, m->directory, false, &home, err) &&
                    describe(a, &home, server_home_answers(&home, &pid), out, err);
    server_home_close(&home);
    return ok;
}

bool server_start(arena *a, const model *m, server_state *out, dv_error *err)
{
    server_home home;
    int control_lock = -1;
    *out = (server_state){0};
    bool ok = server_home_open(a, m->directory, true, &home, err);
    if (ok && !is_ready(a, &home)) {
        control_lock = lock_control(&home, err);
        ok = control_lock >= 0 && bring_up(a, &home, &out->started, err);
    }
    if (ok)
        ok = describe(a, &home, true, out, err);
    server_home_close(&home);
    if (control_lock >= 0)
        close(control_lock);
    if (!ok)
        return error_context(err, "could not start the private server");
    return true;
}

bool server_stop(arena *a, const model *m, server_state *out, dv_error *err)
{
    server_home home;
    int control_lock = -1;
    *out = (server_state){0};
    bool ok = server_home_open(a, m->directory, false, &home, err);
    if (ok && home.pg >= 0) {
        control_lock = lock_control(&home, err);
        ok = control_lock >= 0 && bring_down(&home, err);
        if (ok)
            server_home_remove_shortcut(a, &home);
    }
    if (ok)
        ok = describe(a, &home, false, out, err);
    server_home_close(&home);
    if (control_lock >= 0)
        close(control_lock);
    if (!ok)
        return error_context(err, "could not stop the private server");
    return true;
}
