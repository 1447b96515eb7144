/* SPDX-License-Identifier: MIT */
/* The files of the agent's page, which are embedded from user/web. */
#pragma once

struct page_file {
	const char *path; /* in a URL */
	const char *type;
	const char *content;
};

/* Returns NULL if the page has no file with this path. */
const struct page_file *page_files__find(const char *path);
