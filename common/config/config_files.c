#include "common/config/config_files.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* What editors and patch leave beside a file. No wildcard matches a leading dot anyway. */
static const char *const BACKUPS[] = {"*~", "*#", "*.bak", "*.orig", "*.rej", "*.swp"};

bool config_files_read(arena *a, const char *path, span *out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *text = memory_resize(NULL, CONFIG_MAX_BYTES + 1, 1);
    const size_t length = fread(text, 1, CONFIG_MAX_BYTES + 1, file);
    const int cause = ferror(file) ? errno : 0;
    *out = (span){arena_copy_bytes(a, text, length), length};
    free(text);
    (void)fclose(file);
    errno = cause;
    return cause == 0;
}

static bool is_backup(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(BACKUPS); i++)
        if (fnmatch(BACKUPS[i], path, 0) == 0)
            return true;
    return false;
}

/* The main file's folder is no pattern, whatever its name holds. */
static const char *beside_main_file(const config *c, const char *pattern)
{
    buffer out = {0};
    for (const char *at = c->path; *pattern != '/' && strchr(at, '/'); at++)
        buffer_printf(&out, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_add_text(&out, pattern);
    return buffer_finish(&out, c->a);
}

static names matches(config *c, int line, const char *pattern)
{
    glob_t found = {0};
    const int status = glob(beside_main_file(c, pattern), GLOB_ERR | GLOB_MARK, NULL, &found);
    const int cause = errno;
    names paths = {0};
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (path[strlen(path) - 1] != '/' && (!is_backup(path) || is_backup(pattern)))
            names_add(c->a, &paths, arena_copy(c->a, path));
    }
    globfree(&found);
    if (status == GLOB_ABORTED && cause != ENOENT) {
        config_fail(c, line, "could not list \"%s\": %s", pattern, strerror(cause));
    } else if (paths.count == 0) {
        config_fail(c, line, "no file matches \"%s\" in \"include\"", pattern);
        config_hint(c, "Name files that exist, by their path from the folder of %s.", c->path);
    }
    return paths;
}

/* The same for all the names of a file. */
static const char *identity(arena *a, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return path;
    return arena_printf(a, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

names config_files_included(config *c, const setting *include)
{
    const names patterns = config_items(c, include, include->value);
    names paths = {0};
    names seen = {0};
    names_add(c->a, &seen, identity(c->a, c->path));
    for (size_t i = 0; i < patterns.count; i++) {
        const names found = matches(c, include->line, patterns.items[i]);
        for (size_t j = 0; j < found.count; j++) {
            const char *file = identity(c->a, found.items[j]);
            if (names_have(seen, file))
                continue;
            names_add(c->a, &seen, file);
            names_add(c->a, &paths, found.items[j]);
        }
    }
    return paths;
}
