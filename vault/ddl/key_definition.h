/* Reads a target's key definition, whose entries have the form "topic = value". */
#ifndef DV_VAULT_DDL_KEY_DEFINITION_H
#define DV_VAULT_DDL_KEY_DEFINITION_H

#include "common/base/text.h"

/* The one of `entries` that has the topic of `entry`, or NULL. */
const char *key_definition_find(names entries, const char *entry);

#endif
