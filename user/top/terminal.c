/* SPDX-License-Identifier: MIT */
#include "top/terminal.h"

#include "top/cells.h"
#include "top/page.h"
#include "util/descriptor.h"
#include "util/error.h"

/* curses.h and term.h define common words as macros, so they come after krait's own headers. */
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>

#define ESCAPE_DELAY_MS 25
/* A shell sends no signal when it brings a running job to the foreground. */
#define BACKGROUND_CHECK_MS 200
#define CONTROL(letter) ((letter)&0x1f)
#define DEFAULT_COLOUR (-1)

struct terminal {
	FILE *keys;
	SCREEN *screen;
	int signals;
	attr_t styles[STYLE_COUNT];
};

/* What a signal handler needs to restore the terminal, since it must not call ncurses. */
static struct {
	volatile sig_atomic_t is_active; /* the terminal is in full-screen mode */
	struct termios modes;
	char sequence[256];
	int real_stderr;
} saved = {.real_stderr = -1};

static const char *capability(const char *name)
{
	const char *text = tigetstr(name);

	return text && text != (char *)-1 ? text : "";
}

static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDOUT_FILENO);

	return group < 0 || group == getpgrp();
}

static bool can_move_cursor(void)
{
	int error;
	bool can;

	if (setupterm(NULL, STDOUT_FILENO, &error) != OK)
		return false;
	can = *capability("cup");
	del_curterm(cur_term);
	return can;
}

struct terminal *terminal__find(void)
{
	struct terminal *terminal;
	FILE *keys;

	if (!isatty(STDOUT_FILENO) || !is_in_foreground() || !can_move_cursor())
		return NULL;
	keys = isatty(STDIN_FILENO) ? fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r") : fopen("/dev/tty", "re");
	if (!keys)
		return NULL;
	setlocale(LC_CTYPE, "");
	terminal = g_new(struct terminal, 1);
	*terminal = (struct terminal){.keys = keys, .signals = -1};
	return terminal;
}

/* These are read from a signalfd. The handlers of ncurses could run on any thread, in the middle of drawing. */
static sigset_t terminal_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGCONT);
	sigaddset(&set, SIGWINCH);
	return set;
}

void terminal__block_signals(void)
{
	sigset_t set = terminal_signals();

	/* If the script that runs krait stops or dies first, krait must restore the terminal from the background. */
	sigaddset(&set, SIGTTOU);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static void on_fatal_signal(int number)
{
	if (saved.is_active) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &saved.modes);
		if (write(STDOUT_FILENO, saved.sequence, strlen(saved.sequence)) < 0)
			errno = 0;
	}
	raise(number);
}

static void catch_fatal_signals(void)
{
	static const int fatal[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,   SIGBUS,  SIGFPE, SIGUSR1, SIGSEGV,
				    SIGUSR2, SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,  SIGPWR,  SIGSYS};
	struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND}, old;
	/* A capability can contain delays such as $<5>, which only tputs() understands. */
	g_autoptr(GRegex) delays = g_regex_new("\\$<[^>]*>", G_REGEX_RAW, 0, NULL);
	g_autofree char *padded =
		g_strconcat(capability("sgr0"), capability("cnorm"), capability("rmkx"), capability("rmcup"), NULL);
	g_autofree char *sequence = g_regex_replace_literal(delays, padded, -1, 0, "", 0, NULL);

	g_strlcpy(saved.sequence, sequence, sizeof(saved.sequence));
	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
		if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
	}
}

static void choose_styles(struct terminal *terminal)
{
	static const struct {
		attr_t attributes;
		short colour;
	} styles[STYLE_COUNT] = {
		[STYLE_TITLE] = {A_BOLD},
		[STYLE_HEADING] = {A_REVERSE},
		[STYLE_CURSOR] = {A_REVERSE | A_BOLD, COLOR_CYAN},
		[STYLE_CHOSEN] = {A_BOLD, COLOR_CYAN},
		[STYLE_CYTHON] = {A_NORMAL, COLOR_GREEN},
		[STYLE_NATIVE] = {A_NORMAL, COLOR_CYAN},
		[STYLE_KERNEL] = {A_NORMAL, COLOR_MAGENTA},
		[STYLE_NOTICE] = {A_NORMAL, COLOR_YELLOW},
	};
	const char *no_colour = g_getenv("NO_COLOR");
	bool has_colour =
		!(no_colour && *no_colour) && has_colors() && start_color() == OK && use_default_colors() == OK;

	for (int i = 0; i < STYLE_COUNT; i++) {
		terminal->styles[i] = styles[i].attributes;
		if (has_colour && styles[i].colour && init_pair((short)i, styles[i].colour, DEFAULT_COLOUR) == OK)
			terminal->styles[i] |= COLOR_PAIR(i);
	}
}

static void fit_to_window(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
}

bool terminal__enter(struct terminal *terminal, int messages, GError **error)
{
	sigset_t set = terminal_signals();
	struct sigaction stop;

	terminal->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	saved.real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (terminal->signals < 0 || saved.real_stderr < 0 || tcgetattr(STDOUT_FILENO, &saved.modes))
		return error__set(error, "use --plain", "cannot take the terminal: %s", strerror(errno));
	/* newterm() installs a handler for SIGTSTP, but suspend() needs the action that krait started with. */
	sigaction(SIGTSTP, NULL, &stop);
	terminal->screen = newterm(NULL, stdout, terminal->keys);
	sigaction(SIGTSTP, &stop, NULL);
	if (!terminal->screen)
		return error__set(error, "check TERM, or use --plain", "cannot take the terminal: ncurses refuses it");
	catch_fatal_signals();
	saved.is_active = true;
	dup2(messages, STDERR_FILENO);
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	choose_styles(terminal);
	fit_to_window();
	return true;
}

static void restore(void)
{
	if (saved.is_active)
		endwin();
	saved.is_active = false;
}

void terminal__leave(struct terminal *terminal)
{
	restore();
	g_clear_pointer(&terminal->screen, delscreen);
	if (saved.real_stderr >= 0)
		dup2(saved.real_stderr, STDERR_FILENO);
	close_if_open(&saved.real_stderr);
}

void terminal__free(struct terminal *terminal)
{
	if (!terminal)
		return;
	close_if_open(&terminal->signals);
	fclose(terminal->keys);
	g_free(terminal);
}

static void suspend(void)
{
	sigset_t stop;

	restore();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

static void handle_signals(struct terminal *terminal)
{
	struct signalfd_siginfo info;

	while (read(terminal->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGTSTP)
			suspend();
		else if (info.ssi_signo == SIGCONT)
			restore(); /* after a SIGSTOP, the shell has set modes of its own */
		else if (saved.is_active)
			fit_to_window();
	}
	/* In the background, sampling goes on without a screen. */
	if (!saved.is_active && is_in_foreground()) {
		saved.is_active = true;
		fit_to_window();
		refresh();
		reset_prog_mode();
	}
}

bool terminal__wait(struct terminal *terminal, int first_fd, int second_fd)
{
	struct pollfd events[] = {
		{.fd = fileno(terminal->keys), .events = saved.is_active ? POLLIN : 0},
		{.fd = terminal->signals, .events = POLLIN},
		{.fd = first_fd, .events = POLLIN},
		{.fd = second_fd, .events = POLLIN},
	};

	poll(events, G_N_ELEMENTS(events), saved.is_active ? -1 : BACKGROUND_CHECK_MS);
	if (events[0].revents & ~POLLIN)
		return false;
	handle_signals(terminal);
	return true;
}

static gunichar key_of_code(wint_t code)
{
	static const gunichar keys[][2] = {
		{KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
		{KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
		{KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_BACKSPACE, PRESS_BACKSPACE},
		{KEY_ENTER, '\n'},        {KEY_BTAB, '\t'},           {KEY_F(1), '?'},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (keys[i][0] == code)
			return keys[i][1];
	}
	return 0;
}

gunichar terminal__key(void)
{
	wint_t code;
	int kind;

	while (saved.is_active && (kind = get_wch(&code)) != ERR) {
		gunichar key = kind == KEY_CODE_YES ? key_of_code(code) : code;

		if (key == CONTROL('L'))
			fit_to_window();
		else if (key)
			return key == '\r' ? '\n' : key == CONTROL('H') ? PRESS_BACKSPACE : key;
	}
	return 0;
}

void terminal__size(unsigned *width, unsigned *height)
{
	*width = MAX(COLS, 1);
	*height = MAX(LINES, 1);
}

void terminal__draw(struct terminal *terminal, const GArray *page)
{
	if (!saved.is_active)
		return;
	erase();
	for (unsigned i = 0; i < page->len; i++) {
		const struct line *line = &g_array_index(page, struct line, i);
		g_autofree wchar_t *cells = cells__fit(line->text, MAX(COLS, 1));

		attrset(terminal->styles[line->style]);
		mvaddwstr((int)i, 0, cells);
	}
	refresh();
}
