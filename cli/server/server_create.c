#include "cli/server/server_create.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"

#define NEW_DATA "data.new"

enum { MEGABYTE_BITS = 20 };

/* One statement a line. ALTER SYSTEM leaves the owner free to change any of it later. */
#define SET_UP                                                                                     \
    "CREATE ROLE " SERVER_WAREHOUSE                                                                \
    " LOGIN\n"                                                                                     \
    "CREATE DATABASE " SERVER_WAREHOUSE " OWNER " SERVER_WAREHOUSE                                 \
    "\n"                                                                                           \
    "ALTER SYSTEM SET shared_buffers = '%" PRIu64                                                  \
    "MB'\n"                                                                                        \
    "ALTER SYSTEM SET work_mem = '%" PRIu64                                                        \
    "MB'\n"                                                                                        \
    "ALTER SYSTEM SET maintenance_work_mem = '%" PRIu64                                            \
    "MB'\n"                                                                                        \
    "ALTER SYSTEM SET max_wal_size = '4GB'\n"                                                      \
    "ALTER SYSTEM SET checkpoint_timeout = '15min'\n"                                              \
    "ALTER SYSTEM SET max_wal_senders = 0\n"                                                       \
    "ALTER SYSTEM SET wal_level = minimal\n"                                                       \
    "ALTER SYSTEM SET max_locks_per_transaction = 256\n"                                           \
    "ALTER SYSTEM SET log_checkpoints = off\n"

/* The machine's, or the container's if that is less. */
static uint64_t memory_megabytes(void)
{
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    char line[32] = "";
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (file) {
        const uint64_t limit = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
        if (limit > 0 && limit < bytes)
            bytes = limit;
        fclose(file);
    }
    return bytes >> MEGABYTE_BITS;
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Text sorts by bytes, which no upgrade of the C library changes; upper() still knows accents. */
static const char *character_classes(void)
{
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode)
        return "--lc-ctype=C";
    freelocale(unicode);
    return "--lc-ctype=C.UTF-8";
}

bool server_create(arena *a, const server_programs *p, dv_error *err)
{
    const char *new_data = SERVER_PG "/" NEW_DATA;
    const char *const clear[] = {"/bin/rm", "-rf", new_data, NULL};
    const char *const initdb[] = {"initdb",
                                  "-D",
                                  new_data,
                                  "--username=postgres",
                                  "--auth-local=trust",
                                  "--auth-host=reject",
                                  "--encoding=UTF8",
                                  "--locale=C",
                                  character_classes(),
                                  NULL};
    const char *const set_up[] = {"postgres",           "--single", "-D", new_data,
                                  "--exit_on_error=on", "postgres", NULL};
    const uint64_t memory = memory_megabytes();
    const char *script = arena_printf(a, SET_UP, clamp(memory / 8, 32, 2048),
                                      clamp(memory / 64, 4, 256), clamp(memory / 32, 32, 512));
    if (!server_programs_run(a, p, clear, "", err) || !server_programs_run(a, p, initdb, "", err) ||
        !server_programs_run(a, p, set_up, script, err))
        return false;
    const server_home *home = p->home;
    if (renameat(home->pg, NEW_DATA, home->pg, "data") != 0 || !disk_sync_folder(home->pg) ||
        !disk_sync_folder(home->folder))
        return error_system(err, "could not create \"%s/pg/data\"", home->path);
    return true;
}
