#include "cli/server/server_program.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"

enum { OLDEST_VERSION = 15, INHERITED = 5, OUTPUT_BYTES = 1500, CANNOT_RUN = 127 };

typedef struct {
    const server_programs *programs;
    char **argv;
    char *environment[4];
    int descriptors[INHERITED]; /* what becomes 0, 1, 2, pg/ and the lock */
    const char *failure_message;
} process;

/* Between fork and exec, so it allocates nothing. */
static _Noreturn void exec_child(process *job)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(S_IRWXG | S_IRWXO);

    bool ready = chdir("/") == 0;
    for (int i = 0; i < INHERITED; i++)
        job->descriptors[i] = fcntl(job->descriptors[i], F_DUPFD, INHERITED);
    for (int i = 0; i < INHERITED; i++)
        ready = ready && dup2(job->descriptors[i], i) == i;
    closefrom(INHERITED);
    if (geteuid() == 0) {
        ready = ready && setgroups(0, NULL) == 0 && setgid(job->programs->gid) == 0 &&
                setuid(job->programs->uid) == 0;
    }
    if (ready)
        execve(job->argv[0], job->argv, job->environment);
    _exit(write(STDERR_FILENO, job->failure_message, strlen(job->failure_message)) < 0
              ? 1
              : CANNOT_RUN);
}

static process describe(arena *a, const server_programs *p, const char *const *argv, int input,
                        int output)
{
    process job = {.programs = p,
                   .descriptors = {input, output, output, p->home->pg, p->home->alive}};
    size_t count = 1;
    while (argv[count])
        count++;
    job.argv = ARENA_NEW(a, char *, count + 1);
    for (size_t i = 0; i < count; i++)
        job.argv[i] = arena_copy(a, argv[i]);
    if (!strchr(argv[0], '/'))
        job.argv[0] = arena_printf(a, "%s/%s", p->bindir, argv[0]);
    job.environment[0] = arena_copy(a, "PATH=/usr/bin:/bin");
    job.environment[1] = arena_copy(a, "TZ=UTC");
    const char *libraries = getenv("LD_LIBRARY_PATH");
    if (libraries)
        job.environment[2] = arena_printf(a, "LD_LIBRARY_PATH=%s", libraries);
    job.failure_message = arena_printf(a, "User %u cannot run \"%s\".\n", p->uid, job.argv[0]);
    return job;
}

static bool spawn(process *job, bool detach, dv_error *err)
{
    const pid_t child = fork();
    if (child == 0) {
        setsid();
        const pid_t grandchild = detach ? fork() : 0;
        if (grandchild == 0)
            exec_child(job);
        _exit(grandchild < 0);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_system(err, "could not run \"%s\"", job->argv[0]);
    if (status != 0)
        return error_set(err, DV_FAILED, "\"%s\" failed", job->argv[0]);
    return true;
}

const char *server_programs_output(arena *a, int file, off_t start)
{
    char text[OUTPUT_BYTES + 1] = "";
    const off_t end = lseek(file, 0, SEEK_END);
    const bool cut = end - start > OUTPUT_BYTES;
    ssize_t length = pread(file, text, OUTPUT_BYTES, cut ? end - OUTPUT_BYTES : start);
    while (length > 0 && text[length - 1] == '\n')
        text[--length] = '\0';
    const char *line_end = cut ? strchr(text, '\n') : NULL;
    return arena_copy(a, line_end ? line_end + 1 : text);
}

const char *server_programs_run(arena *a, const server_programs *p, const char *const *argv,
                                const char *input, dv_error *err)
{
    const char *result = NULL;
    const int in = memfd_create("input", MFD_CLOEXEC);
    const int out = memfd_create("output", MFD_CLOEXEC);
    process job = describe(a, p, argv, in, out);
    if (in < 0 || out < 0 || pwrite(in, input, strlen(input), 0) < 0)
        error_system(err, "could not run \"%s\"", job.argv[0]);
    else if (spawn(&job, false, err))
        result = server_programs_output(a, out, 0);
    else
        error_detail(err, "%s", server_programs_output(a, out, 0));
    close(in);
    close(out);
    return result;
}

bool server_programs_launch(arena *a, const server_programs *p, const char *const *argv, int log,
                            dv_error *err)
{
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0)
        return error_system(err, "could not open \"/dev/null\"");
    process job = describe(a, p, argv, nothing, log);
    const bool launched = spawn(&job, true, err);
    close(nothing);
    return launched;
}

/* Root hands pg/ to a service account once; from then on its owner is the account. */
static bool choose_account(server_programs *p, bool has_data, dv_error *err)
{
    struct stat status;
    if (fstat(p->home->pg, &status) != 0)
        return error_system(err, "could not examine \"%s/pg\"", p->home->path);
    p->uid = status.st_uid;
    p->gid = status.st_gid;
    if (p->uid != 0)
        return true;
    const struct passwd *account = getpwnam("postgres");
    if (!account)
        account = getpwnam("nobody");
    if (!account || has_data) {
        error_set(err, DV_FAILED, "PostgreSQL cannot run as root, who owns \"%s/pg\"",
                  p->home->path);
        return error_hint(err, "Give that folder to another account with chown -R.");
    }
    p->uid = account->pw_uid;
    p->gid = account->pw_gid;
    if (fchown(p->home->pg, p->uid, p->gid) != 0)
        return error_system(err, "could not give \"%s/pg\" to %s", p->home->path, account->pw_name);
    return true;
}

static void add_from_path(arena *a, names *paths, const char *program)
{
    const char *variable = getenv("PATH");
    char *rest = arena_copy(a, variable ? variable : "");
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        const char *path = arena_printf(a, "%s/%s", folder, program);
        if (folder[0] == '/' && access(path, X_OK) == 0)
            names_add_new(a, paths, path);
    }
}

/* Paths at which an initdb may be, the likeliest first. */
static names candidates(arena *a, const server_programs *p)
{
    names paths = {0};
    names configs = {0};
    const char *chosen = getenv("PG_BINDIR");
    if (chosen && *chosen) {
        names_add(a, &paths, arena_printf(a, "%s/initdb", chosen));
        return paths;
    }
    add_from_path(a, &paths, "initdb");
    add_from_path(a, &configs, "pg_config");
    for (size_t i = 0; i < configs.count; i++) {
        dv_error ignored = {0};
        const char *const argv[] = {configs.items[i], "--bindir", NULL};
        const char *folder = server_programs_run(a, p, argv, "", &ignored);
        if (folder)
            names_add_new(a, &paths, arena_printf(a, "%s/initdb", folder));
    }
    glob_t found = {0};
    glob("/usr/{pgsql-*,lib/postgresql/*}/bin/initdb", GLOB_BRACE, NULL, &found);
    for (size_t i = found.gl_pathc; i > 0; i--)
        names_add_new(a, &paths, arena_copy(a, found.gl_pathv[i - 1]));
    globfree(&found);
    return paths;
}

/* Points `p` at the folder of this initdb. The major version of the server there, or 0. */
static long try_binaries(arena *a, server_programs *p, const char *initdb, dv_error *why)
{
    char *real = realpath(initdb, NULL);
    if (!real)
        return 0;
    p->bindir = arena_copy_bytes(a, real, (size_t)(strrchr(real, '/') - real));
    free(real);
    const char *const argv[] = {"postgres", "--version", NULL};
    const char *answer = server_programs_run(a, p, argv, "", why);
    if (!answer)
        return 0;
    error_detail(why, "\"%s\" holds %s.", p->bindir, answer);
    return strtol(answer + strcspn(answer, "0123456789"), NULL, 10);
}

bool server_programs_find(arena *a, const server_home *home, server_programs *out, dv_error *err)
{
    const long wanted = strtol(server_home_read(a, home, "data/PG_VERSION"), NULL, 10);
    *out = (server_programs){.home = home};
    if (!choose_account(out, wanted != 0, err))
        return false;
    dv_error why = {0};
    const names paths = candidates(a, out);
    if (paths.count > 0)
        error_detail(&why, "There is no \"%s\".", paths.items[0]);
    for (size_t i = 0; i < paths.count; i++) {
        const long version = try_binaries(a, out, paths.items[i], &why);
        if (wanted ? version == wanted : version >= OLDEST_VERSION)
            return true;
    }
    if (wanted)
        error_set(err, DV_FAILED, "could not find PostgreSQL %ld, which made its data", wanted);
    else
        error_set(err, DV_FAILED, "could not find PostgreSQL %d or later", OLDEST_VERSION);
    error_detail(err, "%s", why.detail);
    return error_hint(err,
                      "Install it (apt install postgresql%s), set PG_BINDIR to the folder of its "
                      "initdb, or name a warehouse with --url.",
                      wanted ? arena_printf(a, "-%ld", wanted) : "");
}
