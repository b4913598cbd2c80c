/* A workbook is a zip of XML files, its parts. This streams one part from libarchive through expat
 * to a set of handlers. */
#ifndef DV_STAGE_XLSX_PART_H
#define DV_STAGE_XLSX_PART_H

#include "common/base/text.h"

/* The zip. */
typedef struct {
    int fd;
    const char *name; /* for messages */
    uint64_t bytes;
    uint64_t *inflated; /* from all its parts so far */
} package;

/* The names of all parts. */
bool package_list(arena *a, const package *zip, names *out, dv_error *err);

/* A DV_BAD_INPUT that says `what` is wrong with the workbook. Returns false. */
bool package_damaged(const package *zip, const char *what, dv_error *err);

typedef struct part part;

/* Elements come by their local names, whatever their namespace. A handler may be NULL. */
typedef struct {
    void (*start)(void *context, part *p, const char *element, const char **attributes);
    void (*end)(void *context, part *p, const char *element);
    void *context;
    const char *item_end; /* for a long list: what each item's end tag ends in, such as "row>" */
} part_handlers;

/* NULL on failure. `zip` and `name` must outlive the part. */
part *part_open(const package *zip, const char *name, part_handlers handlers, dv_error *err);

/* Parses a little more. The part has ended only once its XML and its checksum have proved whole. */
bool part_step(part *p, dv_error *err);
bool part_ended(const part *p);
void part_close(part *p);

/* All of the above. */
bool part_read(const package *zip, const char *name, part_handlers handlers, dv_error *err);

/* For handlers. */

/* By its local name; NULL if it is absent. */
const char *part_attribute(const char **attributes, const char *name);

/* False unless the text is a whole number that fits. */
bool part_number(span text, uint32_t *out);

/* Appends the text of the element that has just started to `out`. */
void part_collect_text(part *p, buffer *out);

/* The same for the start and the end of each element within a string, which may have runs in
 * several fonts and a phonetic reading. Only the runs' text is appended, without its escapes. */
void part_string_start(part *p, const char *element, buffer *out);
void part_string_end(part *p, const char *element, buffer *out);

/* Ends the current step soon. */
void part_pause(part *p);

/* Fails the step with the error that the caller then fills in. No handler is called again. */
dv_error *part_fail(part *p);

#endif
