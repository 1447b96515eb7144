/* SPDX-License-Identifier: MIT */
#include "cython/symbol.h"
#include "unit.h"

/* Returns the candidates with spaces between. */
static char *parse(const char *symbol, enum symbol_kind kind)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);

	assert_int_equal(cython_symbol__parse(symbol, candidates), kind);
	g_ptr_array_add(candidates, NULL);
	return g_strjoinv(" ", (char **)candidates->pdata);
}

TEST(cython_cdef_symbol_has_one_reading)
{
	assert_text(parse("__pyx_f_4shop_6ledger_4Book_audit", SYMBOL_CDEF), "shop.ledger.Book.audit");
	assert_text(parse("__pyx_f_3amb__private", SYMBOL_CDEF), "amb._private");
}

TEST(cython_counter_can_be_read_as_a_length)
{
	assert_text(parse("__pyx_pw_3amb_1a_1b", SYMBOL_WRAPPER), "amb.a_1b amb.a.b");
	assert_text(parse("__pyx_pf_3amb_1a_b", SYMBOL_BODY), "amb.a_b amb.a.b");
	assert_text(parse("__pyx_pw_3amb_1a_b", SYMBOL_WRAPPER), "amb.a_b");
}

TEST(cython_compiler_suffixes_and_mangling_are_dropped)
{
	static const char *const symbols[] = {
		"__pyx_f_1m_go.isra.0",     "__pyx_f_1m_go.constprop.0.cold",
		"__pyx_f_1m_go.lto_priv.1", "_ZL13__pyx_f_1m_goP7_object.part.0",
		"_Z13__pyx_f_1m_goi",       "_ZN12_GLOBAL__N_1L13__pyx_f_1m_goEi",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		assert_text(parse(symbols[i], SYMBOL_CDEF), "m.go");
}

TEST(cython_specialisations_share_a_name)
{
	assert_text(parse("__pyx_fuse_0_12__pyx_f_1m_go", SYMBOL_CDEF), "m.go");
	assert_text(parse("__pyx_pw_1m_31__pyx_fuse_1go", SYMBOL_WRAPPER), "m.go");
	assert_text(parse("__pyx_pw_1m_31__pyx_fuse_1__pyx_f_1m_go", SYMBOL_WRAPPER), "m.go");
	assert_text(cython_name__plain("m.__pyx_fuse_0go.inner"), "m.go.inner");
}

TEST(cython_lambdas)
{
	assert_text(parse("__pyx_pw_1m_lambda2", SYMBOL_WRAPPER), "m.lambda2");
	assert_text(parse("__pyx_pw_1m_3__pyx_lambda_funcdef_1m_lambda2", SYMBOL_WRAPPER), "m.lambda2");
	assert_text(parse("__pyx_lambda_funcdef_1m_lambda2", SYMBOL_LAMBDA), "lambda2");
}

TEST(cython_punycode)
{
	assert_text(parse("__pyx_Uf_4shop_6ledger_6Bcher_prfen_ytdh", SYMBOL_CDEF), "shop.ledger.Bücher.prüfen");
	assert_text(cython_name__from_punycode("bcher_kva"), "bücher");
	assert_null(cython_name__from_punycode("bcher_kv"));
	assert_null(cython_name__from_punycode("bcher_99999999999999999999a"));
	assert_null(cython_name__from_punycode("bcher_KVA"));
}

TEST(cython_symbols_without_a_name)
{
	assert_text(parse("__pyx_gb_1m_2generator", SYMBOL_GENERATOR), "");
	assert_text(parse("__pyx_pymod_exec_m", SYMBOL_MODULE), "");
	assert_text(parse("__pyx_tp_new_1m_Book", SYMBOL_SHIM), "");
	assert_text(parse("__Pyx_PyObject_Call.constprop.0", SYMBOL_HELPER), "");
	assert_text(parse("__pyx_pf_15View_dot_MemoryView_5array_2__len__", SYMBOL_HELPER), "");
	assert_text(parse("__pyx_pw___pyx_array_1__reduce_cython__", SYMBOL_HELPER), "");
}

TEST(cython_malformed_symbols_are_foreign)
{
	g_autofree char *filler = g_strnfill(100000, 'a'), *huge = g_strconcat("__pyx_f_1m_", filler, NULL);
	const char *const symbols[] = {
		"",
		"deflate",
		"__pyx_f_",
		"__pyx_f_9m_go",
		"__pyx_f_1m_",
		"__pyx_f_18446744073709551617m_go",
		"__pyx_f_1m_\xff",
		"__pyx_Uf_1m_go_9",
		"__pyx_U",
		"_ZL99__pyx_f_1m_go",
		"_Z",
		huge,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		assert_text(parse(symbols[i], SYMBOL_FOREIGN), "");
}
