/* SPDX-License-Identifier: MIT */
#include "push/credentials.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/descriptor.h"
#include "util/encoding.h"

#define MAX_SECRET_BYTES 16384

/* One of the places in which a user can give a secret. It is unused if it has neither a file nor a text. */
struct origin {
	const char *name_format; /* for messages; %s is the receiver's name */
	bool is_basic;
	const char *file;
	const char *text;
};

static struct {
	char *token;
	char *basic_auth;
} from_environment[RECEIVER_COUNT];

/* The value is overwritten, because /proc/PID/environ still shows a variable that is merely unset. */
static char *take_variable(enum receiver receiver, const char *suffix)
{
	g_autofree char *upper = g_ascii_strup(receiver__name(receiver), -1);
	g_autofree char *name = g_strconcat("KRAIT_", upper, suffix, NULL);
	char *value = getenv(name);
	char *copy = value && *value ? g_strdup(value) : NULL;

	if (value)
		explicit_bzero(value, strlen(value));
	unsetenv(name);
	return copy;
}

void credentials__take_from_environment(void)
{
	for (enum receiver receiver = 0; receiver < RECEIVER_COUNT; receiver++) {
		/* The URL may hold a password, and the options have a copy of it. */
		g_free(take_variable(receiver, ""));
		from_environment[receiver].token = take_variable(receiver, "_TOKEN");
		from_environment[receiver].basic_auth = take_variable(receiver, "_BASIC_AUTH");
	}
}

static bool refuse(const struct credentials *credentials, GError **error, const char *cause)
{
	const char *remedy = credentials->is_basic ? "it must hold USER:PASSWORD, on one line"
						   : "it must hold the token alone, on one line";

	return error__set(error, remedy, "%s", cause);
}

static bool set_secret(struct credentials *credentials, const char *text, size_t size, GError **error)
{
	g_autofree char *copy = g_strndup(text, size), *encoded = NULL;
	char *secret = encoding__skip_mark(copy);

	if (size > MAX_SECRET_BYTES)
		return refuse(credentials, error, "it is longer than " G_STRINGIFY(MAX_SECRET_BYTES) " bytes");
	if (strlen(copy) != size)
		return refuse(credentials, error, "it is not text");
	if (!*g_strstrip(secret))
		return refuse(credentials, error, "it is empty");
	for (const char *c = secret; *c; c++) {
		if (g_ascii_iscntrl(*c))
			return refuse(credentials, error, "it has a second line or a control character");
		if (!credentials->is_basic && !g_ascii_isgraph(*c))
			return refuse(credentials, error, "it has a space or a character beyond ASCII");
	}
	if (credentials->is_basic && !strchr(secret, ':'))
		return refuse(credentials, error, "it has no colon");
	g_free(credentials->secret);
	g_free(credentials->header);
	encoded = credentials->is_basic ? g_base64_encode((const guchar *)secret, strlen(secret)) : NULL;
	credentials->secret = g_strdup(secret);
	credentials->header = g_strconcat("Authorization: ", encoded ? "Basic " : "Bearer ", encoded ?: secret, NULL);
	return true;
}

static bool read_file(struct credentials *credentials, GError **error)
{
	auto_close int fd = open(credentials->file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char text[MAX_SECRET_BYTES + 1];
	struct stat status;
	ssize_t size;

	if (fd < 0 || fstat(fd, &status))
		return refuse(credentials, error, g_strerror(errno));
	if (!S_ISREG(status.st_mode))
		return refuse(credentials, error, "it is not a regular file");
	size = read(fd, text, sizeof(text));
	return size < 0 ? refuse(credentials, error, g_strerror(errno)) : set_secret(credentials, text, size, error);
}

/* As "--otlp-token-file FILE" or "KRAIT_OTLP_TOKEN". */
static char *name_of(const struct origin *origin, enum receiver receiver)
{
	g_autofree char *name = g_strdup_printf(origin->name_format, receiver__name(receiver));

	return g_str_has_prefix(name, "KRAIT") ? g_ascii_strup(name, -1) : g_strjoin(" ", name, origin->file, NULL);
}

bool credentials__load(struct credentials *credentials, enum receiver receiver, const struct receiver_options *options,
		       const char *in_url, GError **error)
{
	const struct origin origins[] = {
		{"--%s-token-file", .file = options->token_file},
		{"KRAIT_%s_TOKEN", .text = from_environment[receiver].token},
		{"--%s-basic-auth-file", .is_basic = true, .file = options->basic_auth_file},
		{"KRAIT_%s_BASIC_AUTH", .is_basic = true, .text = from_environment[receiver].basic_auth},
		{"the URL of --%s", .is_basic = true, .text = in_url},
	};
	const struct origin *used = NULL;
	g_autofree char *name = NULL, *second = NULL;

	for (const struct origin *origin = origins; origin < origins + G_N_ELEMENTS(origins); origin++) {
		if (!origin->file && !origin->text)
			continue;
		if (used) {
			second = name_of(origin, receiver);
			return error__set(error, "give them in one place only",
					  "there are credentials in both %s and %s", name, second);
		}
		used = origin;
		name = name_of(origin, receiver);
	}
	if (!used)
		return true;
	*credentials = (struct credentials){.is_basic = used->is_basic, .file = g_strdup(used->file)};
	if (used->file ? read_file(credentials, error) : set_secret(credentials, used->text, strlen(used->text), error))
		return true;
	g_prefix_error(error, "cannot use %s: ", name);
	return false;
}

void credentials__clear(struct credentials *credentials)
{
	g_free(credentials->file);
	g_free(credentials->secret);
	g_free(credentials->header);
}

void credentials__refresh(struct credentials *credentials)
{
	if (credentials->file)
		read_file(credentials, NULL);
}

void credentials__redact(const struct credentials *credentials, GString *text)
{
	if (credentials->header)
		g_string_replace(text, strrchr(credentials->header, ' ') + 1, "[hidden]", 0);
	if (credentials->is_basic) {
		g_auto(GStrv) parts = g_strsplit(credentials->secret, ":", 2);
		/* Without a password, the user name is the API key. */
		const char *secret = *parts[1] ? parts[1] : parts[0];

		if (*secret)
			g_string_replace(text, secret, "[hidden]", 0);
	}
}
