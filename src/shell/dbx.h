/* For people who come from dbx and er_print. */
#pragma once

/* What to use in place of a command of theirs that dwell lacks; nullptr if it is none of those. */
const char *dbx_advice(const char *name);
