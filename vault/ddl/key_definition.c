#include "vault/ddl/key_definition.h"

const char *key_definition_find(names entries, const char *entry)
{
    const size_t length = (size_t)(strstr(entry, " = ") - entry) + strlen(" = ");
    for (size_t i = 0; i < entries.count; i++)
        if (strncmp(entries.items[i], entry, length) == 0)
            return entries.items[i];
    return NULL;
}
