/* Writes a profile where --out says, in the format that --format or the file's extension picks. */
#pragma once

#include "cli/frame/args.h"
#include "lib/formats/format.h"

/* --out, --format */
extern const FlagGroup save_flags;

/* Whether saving could work. Ask before work that would be lost otherwise. `fallback` names the
 * format to use where there is no extension, as on standard output; NULL is "pprof". */
bool save_check(const Args *args, const char *fallback, GError **error);

/* With no --out, writes to standard output. Says on standard error what it wrote. `options` may
 * be NULL. */
bool save_profile(const Args *args, const char *fallback, const Profile *profile,
                  const OutputOptions *options, GError **error);
