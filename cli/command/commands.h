/* The handlers of the command table in main.c. Each is in the file of this folder that has the
 * command's name in its own. It prints its readable result or sets the fields of --json, and leaves
 * a failure for its caller to print. */
#ifndef DV_CLI_COMMAND_COMMANDS_H
#define DV_CLI_COMMAND_COMMANDS_H

#include "cli/session.h"

bool command_run(session *s, dv_error *err);
bool command_stage(session *s, dv_error *err);
bool command_load(session *s, dv_error *err);
bool command_accept(session *s, dv_error *err);
bool command_skip(session *s, dv_error *err);
bool command_rollback(session *s, dv_error *err);
bool command_replay(session *s, dv_error *err);
bool command_archive(session *s, dv_error *err);
bool command_prune(session *s, dv_error *err);
bool command_import(session *s, dv_error *err);
bool command_status(session *s, dv_error *err);
bool command_check(session *s, dv_error *err);
bool command_rejects(session *s, dv_error *err);
bool command_diff(session *s, dv_error *err);
bool command_verify(session *s, dv_error *err);
bool command_erase(session *s, dv_error *err);
bool command_init(session *s, dv_error *err);
bool command_history(session *s, dv_error *err);
bool command_explain(session *s, dv_error *err);
bool command_profile(session *s, dv_error *err);
bool command_report(session *s, dv_error *err);
bool command_export(session *s, dv_error *err);
bool command_changes(session *s, dv_error *err);
bool command_sql(session *s, dv_error *err);
bool command_server(session *s, dv_error *err);

#endif
