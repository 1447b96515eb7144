/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "profile/own_code.h"
#include "profile/own_totals.h"
#include "profile_text.h"

#define SITE "/srv/venv/lib/python3.13/site-packages/"
#define QUERY "execute (" SITE "django/db/backends/utils.py:92)"

/* Returns the names of the user's functions, and then the caveat. */
static char *own_among(const char *folded, const char *package)
{
	auto_free(profile) *profile = profile_from(folded);
	auto_free(own_code) *own = NULL;
	const char *packages[] = {package, NULL};
	GString *text = g_string_new(NULL);

	profile->tables.own_packages = packages;
	own = own_code__find(profile);
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (own->functions[i])
			g_string_append_printf(text, "%s ", profile__function(profile, i)->name);
	}
	g_string_append_len(text, own->caveat, own->caveat ? (gssize)strcspn(own->caveat, ".") : 0);
	return g_strchomp(g_string_free(text, FALSE));
}

TEST(own_code_is_outside_installed_packages_and_the_standard_library)
{
	assert_text(own_among("python3 app.py;a (/srv/app.py:1);b (" SITE "obscure/b.py:1) 1\n"
			      "python3 app.py;c (/usr/lib/python3/dist-packages/apt/c.py:1) 1\n"
			      "python3 app.py;d (/opt/conda/envs/ml/lib/python3.14t/json/d.py:1) 1\n"
			      "python3 app.py;e (/usr/lib64/python3.9/e.py:1);f (<frozen importlib._bootstrap>:1) 1\n"
			      "python3 app.py;editable (/srv/venv/src/shop/shop/g.py:1);__init__ (<string>:3) 1\n"
			      "python3 app.py;named_as_stdlib (/srv/queue.py:1);deflate (libz.so.1) 1\n"
			      "python3 app.py;page (/srv/templates/index.html:4) 1\n",
			      NULL),
		    "a editable named_as_stdlib page");
}

TEST(a_console_script_is_not_own_code_but_a_program_in_bin_is)
{
	assert_text(own_among("python3 gunicorn;<module> (/srv/venv/bin/gunicorn:8);view (/srv/views.py:3) 1", NULL),
		    "view");
	assert_text(own_among("python3 tool;<module> (/usr/local/bin/tool:8);main (/usr/local/bin/tool:3) 1", NULL),
		    "<module> main");
	assert_text(own_among("python3 tool;<module> (/usr/local/bin/tool:80) 1", NULL), "<module>");
}

TEST(the_text_of_dash_c_is_own_code_unless_it_only_launches)
{
	assert_text(own_among("python3 -c;<module> (<string>:3);f (<string>:2);__init__ (<string>:4) 1", NULL),
		    "<module> f");
	assert_text(own_among("python3 -c;<module> (<string>:1);work (/srv/job.py:2) 1", NULL), "work");
	assert_text(own_among("python3;<module> (<stdin>:1);f (<python-input-3>:1) 1", NULL), "<module> f");
}

TEST(cython_code_without_a_path_belongs_with_its_package)
{
	assert_text(own_among("python3 a.py;main (/srv/a.py:1);shop.ledger.audit (/srv/shop/ledger.pyx:2);"
			      "shop.ledger.add (sums.pxd:1);View.MemoryView.get (view.pyx);"
			      "fast.core.f (" SITE "fast/core.pyx);fast.core.g (inline.pxd) 1",
			      NULL),
		    "main shop.ledger.audit shop.ledger.add");
}

TEST(a_cython_module_behind_a_link_belongs_with_its_python_files)
{
	assert_text(
		own_among("main (/srv/a.py:1);read (" SITE "fast/io.py:1);fast.core.f (/cache/fast/core.pyx) 1", NULL),
		"main");
}

#define INSTALLED                                                                                          \
	"python3 gunicorn;<module> (/srv/venv/bin/gunicorn:8);run (" SITE "gunicorn/app.py:1);view (" SITE \
	"shop/views.py:3);helper (" SITE "shop/api/util.py:1);slug (" SITE "shopping/slug.py:1);" QUERY " 100\n"

TEST(an_installed_application_is_guessed_only_without_other_own_code)
{
	assert_text(own_among(INSTALLED "python3 gunicorn;hook (/srv/conf.py:1) 1", NULL),
		    "view helper hook The installed package shop is taken for your code");
	assert_text(own_among(INSTALLED "python3 gunicorn;hook (/srv/conf.py:1) 10", NULL), "hook");
	assert_text(own_among("python3 job.py;<module> (/srv/job.py:2);f (" SITE "obscure/f.py:1) 9", NULL),
		    "<module>");
	assert_text(own_among("python3 -m pip;main (" SITE "pip/main.py:1) 9", NULL), "");
}

TEST(named_packages_are_all_of_the_own_code)
{
	assert_text(own_among(INSTALLED "python3 gunicorn;hook (/srv/conf.py:1) 10", "shop"), "view helper");
	assert_text(own_among(INSTALLED, "shop.api"), "helper");
	assert_text(own_among(INSTALLED, "shop/api/"), "helper");
	assert_text(own_among(INSTALLED, "shop/views.py"), "view");
	assert_text(own_among(INSTALLED, "sho"), "No sample is in sho, which --own-code names");
}

TEST(own_code_among_short_paths_is_a_guess_that_says_so)
{
	assert_text(own_among("run (threading.py:1);get (django/core/base.py:1);view (shop/views.py:3);"
			      "dumps (json/__init__.py:1);zlib.compress (zlib.so) 1",
			      NULL),
		    "view Some files have no whole path, so your code is a guess");
}

TEST(a_well_known_library_in_a_plain_directory_is_not_own_code)
{
	static const struct {
		const char *import_path;
		bool is_own;
	} files[] = {
		{"handler.py", true},
		{"celery.py", true},
		{"shop/redis/keys.py", true},
		{"shop/vendor/views.py", true},
		{"six.py", false},
		{"django/db/models/query.py", false},
		{"email/send.py", true},
		{"shop/_vendor/urllib3/util/url.py", false},
	};
	auto_free(profile) *profile = profile__new();
	auto_free(own_code) *own = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autofree char *path = g_strconcat("/var/task/", files[i].import_path, NULL);
		struct function function = {
			.kind = KIND_PYTHON, .name = "f", .file = files[i].import_path, .path = path};

		profile__intern(profile, &function, 1);
	}
	own = own_code__find(profile);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		assert_int_equal(own->functions[i], files[i].is_own);
	assert_non_null(strstr(own->caveat, "such as django are not taken for your code"));
}

TEST(a_frame_without_a_file_is_not_own_code)
{
	auto_free(profile) *profile = profile_from("main (/srv/app.py:1) 1");
	auto_free(own_code) *own = NULL;

	profile__intern(profile, &(struct function){.kind = KIND_PYTHON, .name = "import shop", .file = ""}, 0);
	own = own_code__find(profile);
	assert_true(own->functions[0] && !own->functions[1] && !own->caveat);
}

static void append_rows(GString *text, const struct profile *profile, const GArray *rows)
{
	for (unsigned i = 0; i < rows->len; i++) {
		const struct own_total *row = &g_array_index(rows, struct own_total, i);

		g_string_append_printf(text, "%s=%lu:%d=%lu ", profile__function(profile, row->function)->name,
				       row->total, row->line, row->line_total);
	}
}

/* Returns the workers, a bar and the callers, each as "name=TOTAL:LINE=TOTAL". */
static char *ranked(const char *folded)
{
	auto_free(profile) *profile = profile_from(folded);
	auto_free(own_code) *own = own_code__find(profile);
	auto_free(own_totals) *totals = own_totals__new(profile, own->functions);
	GString *text = g_string_new(NULL);

	append_rows(text, profile, totals->workers);
	g_string_append(text, "| ");
	append_rows(text, profile, totals->callers);
	return g_strchomp(g_string_free(text, FALSE));
}

#define SERVER "<module> (/m.py:9);main (/m.py:5);outer (/mw.py:2);inner (/mw.py:7)"

TEST(a_view_comes_before_the_callers_that_pass_time_on_to_it)
{
	assert_text(ranked(SERVER ";view (/v.py:12);" QUERY " 73\n" SERVER ";view (/v.py:13) 4\n" SERVER ";" QUERY
				  " 8\n"
				  "<module> (/m.py:9);main (/m.py:4);" QUERY " 15\n"),
		    "view=77:12=73 | inner=85:7=85 main=100:4=15");
}

TEST(the_hot_line_is_not_one_that_passes_its_time_on)
{
	assert_text(
		ranked("handler (/v.py:1);helper (/v.py:9) 50\nhandler (/v.py:2);" QUERY " 30\nhandler (/v.py:3) 5"),
		"handler=85:2=30 helper=50:9=50 |");
}

TEST(a_loop_over_a_property_is_the_first_caller)
{
	assert_text(ranked(SERVER ";view (/v.py:12);name (/models.py:3);" QUERY " 80\n" SERVER " 20"),
		    "name=80:3=80 | view=80:12=80 inner=100:7=100");
}

TEST(recursion_passes_nothing_on_and_counts_once)
{
	assert_text(ranked("fib (/f.py:3);fib (/f.py:3);fib (/f.py:2) 6\nfib (/f.py:3) 4"), "fib=10:3=10 |");
}
