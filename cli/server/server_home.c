#include "cli/server/server_home.h"

#include <errno.h>
#include <fcntl.h>
#include <libpq-fe.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/text.h"

enum { OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, SMALL_FILE_BYTES = 1024 };

/* For each variable, the parameter that cancels it. PGSERVICE can stand for any of them. */
static const struct {
    const char *variable;
    const char *parameter;
} OVERRIDES[] = {
    {"PGHOSTADDR", "hostaddr="},
    {"PGOPTIONS", "options="},
    {"PGSSLMODE", "sslmode=disable"},
    {"PGSSLROOTCERT", "sslrootcert="},
    {"PGGSSENCMODE", "gssencmode=disable"},
    {"PGCHANNELBINDING", "channel_binding=disable"},
    {"PGREQUIREPEER", "requirepeer="},
    {"PGTARGETSESSIONATTRS", "target_session_attrs=any"},
};

static bool make_folder(const char *path, dv_error *err)
{
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return error_system(err, "could not create folder \"%s\"", path);
    return true;
}

static bool keep_out_of_git(const char *path, dv_error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return true;
    if (file)
        fputs("*\n", file);
    if (!file || fclose(file) != 0)
        return error_system(err, "could not write \"%s\"", path);
    return true;
}

static bool refuse_foreign(const char *path, uid_t owner, dv_error *err)
{
    const struct passwd *account = getpwuid(owner);
    error_set(err, DV_FAILED, "the private server in \"%s\" belongs to another user", path);
    return error_hint(err, "Run dvload as %s, or name a warehouse with --url.",
                      account ? account->pw_name : "its owner");
}

static bool closed_to_others(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid() &&
           (status->st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/* A `chmod -R` of the user's may have opened it. */
static bool check_private(const server_home *home, dv_error *err)
{
    struct stat status;
    if (fstat(home->folder, &status) != 0)
        return error_system(err, "could not examine \"%s\"", home->path);
    if (status.st_uid != geteuid())
        return refuse_foreign(home->path, status.st_uid, err);
    if (closed_to_others(&status))
        return true;
    if (fchmod(home->folder, S_IRWXU) == 0 && fstat(home->folder, &status) == 0 &&
        closed_to_others(&status))
        return true;
    error_set(err, DV_FAILED, "could not close folder \"%s\" to other users", home->path);
    return error_hint(err, "Move the config to a file system that keeps Unix permissions.");
}

/* Names the owner of the innermost folder that can be seen. */
static bool explain_denial(const char *top, const char *path, dv_error *err)
{
    struct stat status;
    if ((stat(path, &status) == 0 || stat(top, &status) == 0) && status.st_uid != geteuid())
        return refuse_foreign(path, status.st_uid, err);
    return false;
}

bool server_home_open(arena *a, const char *config_folder, bool create, server_home *out,
                      dv_error *err)
{
    const char *top = arena_printf(a, "%s/.dvload", config_folder);
    const char *path = arena_printf(a, "%s/server", top);
    *out = (server_home){.path = path, .folder = -1, .pg = -1, .alive = -1};
    if (create && !(make_folder(top, err) && make_folder(path, err) &&
                    keep_out_of_git(arena_printf(a, "%s/.gitignore", top), err)))
        return explain_denial(top, path, err);

    out->folder = open(path, OPEN_FOLDER);
    if (out->folder < 0 && errno == ENOENT && !create)
        return true;
    if (out->folder < 0) {
        error_system(err, "could not open \"%s\"", path);
        return explain_denial(top, path, err);
    }
    if (!check_private(out, err))
        return false;
    if (create && !make_folder(arena_printf(a, "%s/pg", path), err))
        return false;
    out->pg = openat(out->folder, "pg", OPEN_FOLDER);
    if (out->pg < 0 && (errno != ENOENT || create))
        return error_system(err, "could not open \"%s/pg\"", path);
    return true;
}

void server_home_close(server_home *home)
{
    int *const descriptors[] = {&home->folder, &home->pg, &home->alive};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (*descriptors[i] >= 0)
            close(*descriptors[i]);
        *descriptors[i] = -1;
    }
}

const char *server_home_read(arena *a, const server_home *home, const char *name)
{
    char text[SMALL_FILE_BYTES];
    const int file = openat(home->pg, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return "";
    const ssize_t length = read(file, text, sizeof text);
    close(file);
    return length > 0 ? arena_copy_bytes(a, text, (size_t)length) : "";
}

bool server_home_answers(const server_home *home, pid_t *pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SERVER_SOCKET,
             home->pg);
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    const bool answers = connect(probe, (const struct sockaddr *)&address, sizeof address) == 0 &&
                         getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    close(probe);
    *pid = peer.pid;
    return answers;
}

/* The folder in /tmp that `shortcut` names, if it is still ours alone and leads to this pg/. After
 * a reboot anyone may have taken its name. */
static const char *find_shortcut(arena *a, const server_home *home)
{
    char folder[PATH_MAX] = "";
    struct stat status;
    struct stat wanted;
    const bool sound = readlinkat(home->folder, "shortcut", folder, sizeof folder - 1) > 0 &&
                       lstat(folder, &status) == 0 && closed_to_others(&status) &&
                       stat(arena_printf(a, "%s/pg", folder), &status) == 0 &&
                       fstat(home->pg, &wanted) == 0 && status.st_dev == wanted.st_dev &&
                       status.st_ino == wanted.st_ino;
    return sound ? arena_copy(a, folder) : NULL;
}

static const char *make_shortcut(arena *a, const server_home *home, dv_error *err)
{
    char *folder = arena_copy(a, "/tmp/dvload-XXXXXX");
    unlinkat(home->folder, "shortcut", 0);
    if (!mkdtemp(folder) ||
        symlink(arena_printf(a, "%s/pg", home->path), arena_printf(a, "%s/pg", folder)) != 0 ||
        (symlinkat(folder, home->folder, "shortcut") != 0 && errno != EEXIST)) {
        error_system(err, "could not make a short way to the socket in \"%s\"", folder);
        return NULL;
    }
    return folder;
}

void server_home_remove_shortcut(arena *a, const server_home *home)
{
    const char *folder = find_shortcut(a, home);
    if (folder && unlink(arena_printf(a, "%s/pg", folder)) == 0)
        rmdir(folder);
    unlinkat(home->folder, "shortcut", 0);
}

/* libpq takes a comma for the start of a second host, however it is escaped. */
static const char *socket_folder(arena *a, const server_home *home, dv_error *err)
{
    const char *above = home->path;
    if (strchr(above, ',') ||
        strlen(above) + sizeof "/pg/" SERVER_SOCKET > sizeof((struct sockaddr_un){0}.sun_path)) {
        above = find_shortcut(a, home);
        if (!above)
            above = make_shortcut(a, home, err);
    }
    return above ? arena_printf(a, "%s/pg", above) : NULL;
}

const char *server_home_url(arena *a, const server_home *home, dv_error *err)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    const char *folder = socket_folder(a, home, err);
    if (!folder)
        return NULL;
    buffer url = {0};
    buffer_add_text(&url, "postgresql://" SERVER_WAREHOUSE "@/" SERVER_WAREHOUSE "?host=");
    for (const char *at = folder; *at; at++)
        buffer_printf(&url, strchr(PLAIN, *at) ? "%c" : "%%%02X", (unsigned char)*at);
    buffer_add_text(&url, "&port=" SERVER_PORT);
    for (size_t i = 0; i < COUNT_OF(OVERRIDES); i++) {
        if (getenv(OVERRIDES[i].variable) || getenv("PGSERVICE"))
            buffer_printf(&url, "&%s", OVERRIDES[i].parameter);
    }
    /* Only a libpq that knows this variable accepts its parameter. */
    if (getenv("PGREQUIREAUTH") && PQlibVersion() >= 160000)
        buffer_add_text(&url, "&require_auth=");
    return buffer_finish(&url, a);
}
