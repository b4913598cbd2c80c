/* An INI text as sections of entries, each with its line. The only module that calls inih. */
#ifndef DV_COMMON_CONFIG_INI_FILE_H
#define DV_COMMON_CONFIG_INI_FILE_H

#include "common/base/text.h"

typedef struct {
    const char *key;
    const char *value; /* with any inline comment; continued lines are joined by line feeds */
    int line;
} ini_entry;

typedef struct {
    const char *title; /* what stands between the brackets */
    int line;
    ini_entry *entries;
    size_t count;
} ini_section;

typedef struct {
    ini_section *sections;
    size_t count;
    const char *fault; /* NULL, or why reading stopped; it quotes nothing of the text */
    bool stray_line;   /* the fault is a line in a section that is no entry */
    int line_count;    /* that were read; a fault is on the last */
} ini_file;

/* Whether `line`, which has no blanks around it, belongs to the value of the entry above it.
 * `deeper` says that it is indented further than that entry. */
typedef bool ini_continues(arena *a, const ini_entry *above, const char *line, bool deeper);

ini_file ini_file_read(arena *a, span text, ini_continues *continues);

#endif
