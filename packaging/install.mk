# make install, make uninstall and make deb; and make test-fresh, which tries them in fresh roots of Debian 12.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
SHARE = $(DESTDIR)$(PREFIX)/share
# Debian's zsh looks in one directory under /usr, and in another under /usr/local.
ZSH_DIRECTORY = $(SHARE)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/krait-agent.service
SYSUSERS = $(DESTDIR)$(PREFIX)/lib/sysusers.d/krait.conf
CONFIG = $(DESTDIR)$(SYSCONFDIR)/krait/agent.conf

.PHONY: install uninstall deb test-fresh

$(BUILD)/krait.1: $(BUILD)/krait packaging/make-man
	packaging/make-man $< > $@.$$$$ && mv $@.$$$$ $@

# The configuration can hold credentials, so one from an earlier install is closed to other users too.
install: $(BUILD)/krait $(BUILD)/krait.1
	install -D $(BUILD)/krait "$(DESTDIR)$(PREFIX)/bin/krait"
	install -D -m 644 $(BUILD)/krait.1 "$(SHARE)/man/man1/krait.1"
	install -D -m 644 packaging/completion/krait.bash "$(SHARE)/bash-completion/completions/krait"
	install -D -m 644 packaging/completion/krait.zsh "$(ZSH_DIRECTORY)/_krait"
	install -D -m 644 -t "$(SHARE)/doc/krait" README.md LICENSE packaging/perf-paranoid.conf
	install -D -m 644 -t "$(SHARE)/doc/krait/docs" docs/*
	install -D -m 644 packaging/krait.sysusers "$(SYSUSERS)"
	sed 's|/usr/local/bin/|$(PREFIX)/bin/|; s| /etc/krait/| $(SYSCONFDIR)/krait/|' packaging/krait-agent.service | \
		install -D -m 644 /dev/stdin "$(UNIT)"
	[ -e "$(CONFIG)" ] || install -D -m 600 packaging/agent.conf "$(CONFIG)"
	chmod o= "$(CONFIG)"

# The configuration and the agent's windows stay.
uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/krait" "$(SHARE)/man/man1/krait.1" "$(SHARE)/bash-completion/completions/krait"
	rm -f "$(ZSH_DIRECTORY)/_krait" "$(SYSUSERS)" "$(UNIT)"
	rm -rf "$(SHARE)/doc/krait"

deb:
	$(call build_with_packages,deb,all $(BUILD)/krait.1)
	@rm -rf $(BUILD)/deb
	+@$(MAKE) --no-print-directory --silent install PREFIX=/usr DESTDIR=$(BUILD)/deb
	@packaging/make-deb $(BUILD)/deb $(BUILD)
	@rm -rf $(BUILD)/deb
	@[ -z "$$SUDO_UID" ] || chown "$$SUDO_UID:$$SUDO_GID" $(BUILD)/krait_*.deb

test-fresh:
	@packaging/install-packages fresh
	tests/fresh/run $(CHECKS)
