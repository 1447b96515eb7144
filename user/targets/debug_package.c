/* SPDX-License-Identifier: MIT */
#include "targets/debug_package.h"

#include <jansson.h>
#include <string.h>

#include "native/debug_file.h"
#include "proc/dpkg.h"
#include "proc/files.h"
#include "util/descriptor.h"

/* Text with only these needs no quotes in a shell. */
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-._/"

/* The JSON of .note.package comes after the note's header and the name "FDO". */
#define NOTE_HEADER_BYTES (sizeof(Elf64_Nhdr) + sizeof("FDO"))
#define MAX_NOTE_BYTES 4096

static bool is_plain(const char *text)
{
	return text && *text && !text[strspn(text, PLAIN_CHARACTERS)];
}

/* A wheel can hold a copy of a distribution's library, with its note. auditwheel puts those into NAME.libs. */
static bool may_be_packaged(const char *path)
{
	return g_regex_match_simple("^/(usr/(?!local/)|lib|s?bin/)(?!.*\\.libs/)", path, G_REGEX_RAW, 0);
}

/* The file at the path may be another by now, as after an upgrade, or if the root is not the process's. */
static bool is_at(int root, const char *path, const char *build_id)
{
	auto_close int fd = files__open(files__locate_in(root, path));
	auto_free(elf_file) *file = elf_file__open(fd);
	g_autofree char *found = file ? debug_file__build_id(file) : NULL;

	return g_strcmp0(found, build_id) == 0;
}

static bool exists(int root, const char *path)
{
	auto_close int fd = files__locate_in(root, path);

	return fd >= 0;
}

/* Debian and Ubuntu make PACKAGE-dbgsym for each package, except where a package -dbg has the symbols. */
static char *advice_for_deb(const char *package)
{
	g_autoptr(GRegex) python = g_regex_new("^(?:lib)?(python\\d\\.\\d+)(?:-minimal|-stdlib)?$", 0, 0, NULL);

	if (g_regex_match(python, package, 0, NULL))
		return g_regex_replace(python, package, -1, 0, "install \\1-dbg", 0, NULL);
	return g_strdup_printf("install %s-%s", package, g_str_equal(package, "libc6") ? "dbg" : "dbgsym");
}

/* Returns the name of the source package if the file's note says that it was built as an rpm. */
static char *rpm_in_note(const struct elf_file *file)
{
	size_t size;
	const char *note = elf_file__section_bytes(file, ".note.package", &size), *type, *name;
	g_autofree char *text = size > NOTE_HEADER_BYTES ? g_strndup(note + NOTE_HEADER_BYTES,
								     MIN(size - NOTE_HEADER_BYTES, MAX_NOTE_BYTES))
							 : NULL;
	json_t *package = text ? json_loads(text, 0, NULL) : NULL;
	char *result = NULL;

	if (!json_unpack(package, "{ss ss}", "type", &type, "name", &name) && g_str_equal(type, "rpm") &&
	    is_plain(name))
		result = g_strdup(name);
	json_decref(package);
	return result;
}

/*
 * Each binary package has its own debuginfo package, but the note names only the source package, and krait cannot read
 * rpm's database. So the advice has rpm look the file up. Older files have no note, but a link for their build id.
 */
static char *advice_for_rpm(int root, const char *path, const struct elf_file *file, const char *build_id)
{
	g_autofree char *link = g_strdup_printf("/usr/lib/.build-id/%.2s/%s", build_id, build_id + 2);
	g_autofree char *source = rpm_in_note(file);

	if (is_plain(path) && exists(root, "/usr/bin/dnf") && (source || is_at(root, link, build_id)))
		return g_strdup_printf("run dnf debuginfo-install $(rpm -qf %s)", path);
	return source ? g_strdup_printf("install the debuginfo packages of %s", source) : NULL;
}

char *debug_package__advice(const struct library *library)
{
	const char *path = library->source.path, *build_id = library->wanted_build_id;
	auto_close int own_root = files__locate_in_proc(getpid(), "root");
	int root = library->foreign_root >= 0 ? library->foreign_root : own_root;
	auto_free(elf_file) *file = elf_file__open(library->source.fd);
	g_autofree char *package = NULL, *advice = NULL;

	if (!file || !may_be_packaged(path) || !is_at(root, path, build_id))
		return NULL;
	package = dpkg__owner(root, path);
	advice = package ? advice_for_deb(package) : advice_for_rpm(root, path, file, build_id);
	/* A service of systemd has its own mounts, but the host's files. Debug files on the host serve any target. */
	return advice ? g_strconcat(advice, is_at(own_root, path, build_id) ? "" : " in its container", NULL) : NULL;
}
