/* SPDX-License-Identifier: MIT */
#include "cython/post.h"

#include <glib.h>
#include <sys/epoll.h>

#include "proc/files.h"
#include "util/descriptor.h"

struct post {
	GPtrArray *mailboxes;
	int events;
};

struct post *post__new(void)
{
	struct post *post = g_new(struct post, 1);

	post->mailboxes = g_ptr_array_new_with_free_func((GDestroyNotify)mailbox__close);
	post->events = epoll_create1(EPOLL_CLOEXEC);
	return post;
}

void post__free(struct post *post)
{
	if (!post)
		return;
	g_ptr_array_unref(post->mailboxes);
	close_if_open(&post->events);
	g_free(post);
}

static struct mailbox *mailbox_for(struct post *post, pid_t pid)
{
	auto_close int root = files__open_root(pid);
	struct mailbox *mailbox;

	if (root < 0) {
		errno = -root;
		return NULL;
	}
	for (unsigned i = 0; i < post->mailboxes->len; i++) {
		if (mailbox__is_seen_from(post->mailboxes->pdata[i], root))
			return post->mailboxes->pdata[i];
	}
	mailbox = mailbox__open(root);
	if (!mailbox)
		return NULL;
	g_ptr_array_add(post->mailboxes, mailbox);
	return epoll_ctl(post->events, EPOLL_CTL_ADD, mailbox__fd(mailbox), &(struct epoll_event){.events = EPOLLIN})
		       ? NULL
		       : mailbox;
}

char *post__python_path(struct post *post, const char *before)
{
	struct mailbox *mailbox = mailbox_for(post, getpid());

	return mailbox ? mailbox__python_path(mailbox, before) : NULL;
}

char *post__script_for(struct post *post, pid_t pid)
{
	const struct mailbox *mailbox = mailbox_for(post, pid);

	return mailbox ? g_build_filename(mailbox__path(mailbox), SCRIPT_FOR_RUNNING, NULL) : NULL;
}

int post__fd(const struct post *post)
{
	return post->events;
}

void post__serve(struct post *post, mail_handler *handler, void *context)
{
	for (unsigned i = 0; i < post->mailboxes->len; i++)
		mailbox__serve(post->mailboxes->pdata[i], handler, context);
}
