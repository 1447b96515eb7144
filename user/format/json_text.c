/* SPDX-License-Identifier: MIT */
#include "format/json_text.h"

#include <inttypes.h>

#include "profile/filter.h"
#include "profile/timeline.h"

void json_text__write_string(const char *text, FILE *stream)
{
	fputc_unlocked('"', stream);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc_unlocked('\\', stream);
		fputc_unlocked(*text, stream);
	}
	fputc_unlocked('"', stream);
}

void json_text__write_other_data(const struct profile *profile, FILE *stream)
{
	fprintf(stream,
		"\"otherData\":{\"measure\":\"%s\",\"in_time_order\":%s,\"start_unix_ns\":\"%" PRIu64
		"\",\"dropped_events\":%" PRIu64,
		sample_types[profile->sample_type].name, profile->timeline ? "true" : "false", profile->start_ns,
		profile->timeline ? profile->timeline->dropped : 0);
	if (profile->filter) {
		fputs(",\"filter\":", stream);
		json_text__write_string(profile->filter, stream);
		fprintf(stream, ",\"share_of_whole\":%g", filter__share(profile));
	}
	fputc('}', stream);
}
