#include "stage/xlsx/plain_xml.h"

enum { DEPTH_LIMIT = 8, ATTRIBUTE_LIMIT = 32 };

typedef struct {
    char *at;
    plain_element *out;
    size_t attribute_count;
    size_t end_count;
    span open[DEPTH_LIMIT]; /* the names of the elements that we are in */
    size_t depth;
} scan;

static inline bool is_letter(char c)
{
    return (unsigned)((c | ' ') - 'a') < 26;
}

static inline bool take(scan *s, char c)
{
    if (*s->at != c)
        return false;
    s->at++;
    return true;
}

static inline bool read_name(scan *s)
{
    char *at = s->at;
    if (!is_letter(*at))
        return false;
    while (is_letter(*at) || (*at >= '0' && *at <= ':'))
        at++;
    s->at = s->out->ends[s->end_count++] = at;
    return true;
}

static inline void add_event(scan *s, plain_event_kind kind, span text, const char **attributes)
{
    s->out->events[s->out->count++] = (plain_event){kind, text, attributes};
}

static inline bool read_attribute(scan *s)
{
    s->out->attributes[s->attribute_count++] = s->at;
    if (!read_name(s) || !take(s, '=') || !take(s, '"'))
        return false;
    char *at = s->at;
    s->out->attributes[s->attribute_count++] = at;
    while ((signed char)*at >= ' ' && *at != '"' && *at != '&' && *at != '<')
        at++;
    s->at = s->out->ends[s->end_count++] = at;
    return take(s, '"');
}

static inline bool read_start_tag(scan *s)
{
    const char *start = s->at;
    if (s->depth == DEPTH_LIMIT || !read_name(s))
        return false;
    const span name = {start, (size_t)(s->at - start)};
    add_event(s, PLAIN_START, name, &s->out->attributes[s->attribute_count]);
    for (int count = 0; take(s, ' ') && *s->at != '/'; count++)
        if (count == ATTRIBUTE_LIMIT || !read_attribute(s))
            return false;
    s->out->attributes[s->attribute_count++] = NULL;
    if (take(s, '/'))
        add_event(s, PLAIN_END, name, NULL);
    else
        s->open[s->depth++] = name;
    return take(s, '>');
}

static inline bool read_end_tag(scan *s)
{
    const span name = s->open[--s->depth];
    for (size_t i = 0; i < name.length; i++)
        if (!take(s, name.data[i]))
            return false;
    add_event(s, PLAIN_END, name, NULL);
    return take(s, '>');
}

/* Up to and with the "<" of the next tag. */
static inline bool read_text(scan *s)
{
    char *at = s->at;
    unsigned char bits = 0;
    for (; *at != '<'; at++) {
        const unsigned char c = (unsigned char)*at;
        if (c == '&' || (c < ' ' && c != '\n' && c != '\t'))
            return false;
        bits |= c;
    }
    const span text = {s->at, (size_t)(at - s->at)};
    s->at = at + 1;
    if (text.length > 0 && s->depth > 0)
        add_event(s, PLAIN_TEXT, text, NULL);
    return bits < 0x80 || text_valid_length(text.data, text.length) == text.length;
}

/* For one more text and tag. There are no more ends than there are entries for attributes. */
static inline bool has_room(const scan *s)
{
    return s->out->count + 3 <= COUNT_OF(s->out->events) &&
           s->attribute_count + 2 * (size_t)ATTRIBUTE_LIMIT + 1 <= COUNT_OF(s->out->attributes);
}

size_t plain_xml_read(char *xml, plain_element *out)
{
    scan s = {.at = xml, .out = out};
    out->count = 0;
    do {
        if (!has_room(&s) || !read_text(&s))
            return 0;
        const bool is_end = s.depth > 0 && take(&s, '/');
        if (!(is_end ? read_end_tag(&s) : read_start_tag(&s)))
            return 0;
    } while (s.depth > 0);
    for (size_t i = 0; i < s.end_count; i++)
        *out->ends[i] = '\0';
    return (size_t)(s.at - xml);
}
