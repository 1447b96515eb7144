# make soak

.PHONY: soak

soak:
	$(call build_with_packages,demo,all $(TUNED_KRAIT))
	tests/install-interpreters 3.9 3.11 3.13 3.14t
	PYTHONPATH=tests/bench /usr/bin/python3 tests/soak/soak.py $(MINUTES:%=--minutes %)
