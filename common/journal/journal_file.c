#include "common/journal/journal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/ledger/ledger_schema.h"

#define FORMAT_FIELD "{\"format\": %d,"

bool journal_file_damaged(const journal_file *f, size_t line, dv_error *err)
{
    error_set(err, DV_FAILED, "the archive's journal \"%s\" is damaged", f->path);
    if (line > 0)
        error_detail(err, "Line %zu cannot be read.", line);
    return error_hint(err,
                      "Restore it from a backup. If the database is intact, you may instead "
                      "remove it: the next run writes it anew from the ledger.");
}

/* The line that starts there, and has a line end. */
static json_t *line_at(const journal_file *f, size_t start)
{
    const char *end = memchr(f->text + start, '\n', f->size - start);
    return json_loadb(f->text + start, (size_t)(end - f->text) - start, 0, NULL);
}

/* Where the line starts that the byte before `end` belongs to, or 0. */
static size_t start_of_line(const journal_file *f, size_t end)
{
    const char *before = memrchr(f->text, '\n', end);
    return before ? (size_t)(before - f->text) + 1 : 0;
}

/* Sets `whole`, and gives the entry before it. */
static json_t *last_entry(journal_file *f)
{
    for (size_t end = start_of_line(f, f->size); end > 0;) {
        const size_t start = start_of_line(f, end - 1);
        if (start == 0)
            break; /* the first line is no entry */
        json_t *entry = line_at(f, start);
        if (!json_is_true(json_object_get(entry, "more"))) {
            f->whole = end;
            return entry;
        }
        json_decref(entry);
        end = start;
    }
    return NULL;
}

static bool read_ends(arena *a, journal_file *f, dv_error *err)
{
    json_t *last = last_entry(f);
    if (f->whole == 0)
        return true;
    json_t *first = line_at(f, 0);
    f->format = json_integer_value(json_object_get(first, "format"));
    f->warehouse_id = arena_copy(a, json_string_value(json_object_get(first, "warehouse")));
    f->revision = json_integer_value(json_object_get(last, "revision"));
    f->holder = arena_copy(a, json_string_value(json_object_get(last, "holder")));
    /* A warehouse's first database has the warehouse's id, and format 1 knows no other. */
    if (!f->holder)
        f->holder = f->warehouse_id;
    json_decref(first);
    json_decref(last);
    if (f->format > LEDGER_FORMAT) {
        error_set(err, DV_FAILED, "cannot read the format of the archive's journal \"%s\"",
                  f->path);
        return error_hint(err, "This dvload reads formats up to %d. Use a newer one.",
                          LEDGER_FORMAT);
    }
    if (!f->warehouse_id || f->revision <= 0)
        return journal_file_damaged(f, 0, err);
    return true;
}

static int open_journal(const char *path, journal_access access)
{
    if (access == JOURNAL_CREATE) {
        const int fresh = disk_create(path);
        if (fresh >= 0)
            close(fresh);
        else if (errno != EEXIST)
            return -1;
    }
    return open(path, (access == JOURNAL_READ ? O_RDONLY : O_RDWR) | O_CLOEXEC);
}

bool journal_file_open(arena *a, const model *m, journal_access access, journal_file *f,
                       dv_error *err)
{
    *f = (journal_file){.path = arena_printf(a, "%s/journal.jsonl", m->archive),
                        .folder = m->archive};
    f->fd = open_journal(f->path, access);
    if (f->fd < 0 && errno == ENOENT && access == JOURNAL_READ)
        return true;
    if (f->fd < 0 && errno == EACCES) {
        error_system(err, "could not open \"%s\"", f->path);
        return error_hint(err,
                          "Give the command as the user who loads, or share the archive with a "
                          "group, as \"Access\" in the manual's reference/archive.md shows.");
    }
    struct stat status;
    if (f->fd < 0 || flock(f->fd, access == JOURNAL_READ ? LOCK_SH : LOCK_EX) != 0 ||
        fstat(f->fd, &status) != 0)
        return error_system(err, "could not open \"%s\"", f->path);
    if (status.st_size == 0)
        return true;
    char *text = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, f->fd, 0);
    if (text == MAP_FAILED)
        return error_system(err, "could not read \"%s\"", f->path);
    f->text = text;
    f->size = (size_t)status.st_size;
    return read_ends(a, f, err);
}

void journal_file_close(journal_file *f)
{
    if (f->text)
        munmap(f->text, f->size);
    if (f->fd >= 0)
        close(f->fd);
}

bool journal_file_next(const journal_file *f, size_t *at, json_t **entry)
{
    if (f->whole == 0)
        return false;
    const char *end = memchr(f->text + *at, '\n', f->whole - *at);
    *at = (size_t)(end - f->text) + 1;
    if (*at == f->whole)
        return false;
    *entry = line_at(f, *at);
    return true;
}

static bool write_at(const journal_file *f, size_t offset, span bytes)
{
    for (size_t done = 0; done < bytes.length;) {
        const ssize_t written =
            pwrite(f->fd, bytes.data + done, bytes.length - done, (off_t)(offset + done));
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

bool journal_file_append(const journal_file *f, const char *warehouse_id, span lines, dv_error *err)
{
    buffer head = {0};
    if (f->format < LEDGER_FORMAT)
        buffer_printf(&head, FORMAT_FIELD, LEDGER_FORMAT);
    if (f->whole == 0)
        buffer_printf(&head, " \"warehouse\": \"%s\"}\n", warehouse_id);
    /* What follows the last whole revision is left from a crash. */
    bool ok = true;
    if (f->whole < f->size)
        ok = ftruncate(f->fd, (off_t)f->whole) == 0;
    const size_t offset = f->whole > 0 ? f->whole : head.length;
    if (ok)
        ok = write_at(f, 0, (span){head.data, head.length}) && write_at(f, offset, lines);
    if (!ok)
        error_system(err, "could not write \"%s\"", f->path);
    buffer_free(&head);
    return ok;
}

bool journal_file_flush(const journal_file *f, dv_error *err)
{
    if (fdatasync(f->fd) != 0)
        return error_system(err, "could not write \"%s\"", f->path);
    return disk_sync_parent(f->path, err);
}

bool journal_file_replace(arena *a, const journal_file *f, const char *warehouse_id, span lines,
                          dv_error *err)
{
    journal_file fresh = {.path = arena_printf(a, "%s.new", f->path)};
    (void)unlink(fresh.path);
    fresh.fd = disk_create(fresh.path);
    if (fresh.fd < 0)
        return error_system(err, "could not write \"%s\"", fresh.path);
    bool ok = journal_file_append(&fresh, warehouse_id, lines, err);
    if (ok && !disk_sync_and_rename(fresh.fd, fresh.path, f->path))
        ok = error_system(err, "could not write \"%s\"", f->path);
    close(fresh.fd);
    if (!ok)
        (void)unlink(fresh.path);
    return ok && disk_sync_parent(f->path, err);
}
