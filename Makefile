# SPDX-License-Identifier: GPL-2.0

VERSION := 0.2.0
KDIR ?= /lib/modules/$(shell uname -r)/build
BUILD ?= build
CLUSTER := selftests/cluster/cluster

.PHONY: all modules tools demo cluster test test-all bench lint clean help

all: modules tools

help:
	@echo 'make demo       lend a drive between two emulated hosts'
	@echo 'make cluster    leave two emulated hosts running'
	@echo 'make test       run the main tests (test-all runs them all)'
	@echo 'make bench      measure a borrowed device against a local one'
	@echo 'make lint       run the linters and type checkers'
	@echo 'make modules    build the modules against KDIR, into BUILD'
	@echo 'make tools      build libsmartio and the tools, into BUILD'
	@echo 'make deb        build the Debian packages, for DEB_ARCH, into BUILD/deb'
	@echo 'make rpm        build the RPM packages, into BUILD/rpm'
	@echo 'make install    install the library and the tools, under DESTDIR and PREFIX'
	@echo 'make install-modules'
	@echo '                install the modules with DKMS (both have an uninstall)'

# Linux 6.12 puts objects beside their sources. A tree of links keeps the
# builds for different kernels apart.
modules:
	@mkdir -p '$(BUILD)'
	@find '$(BUILD)' -xtype l -path '*/kernel/*' -delete
	@cp -rsf '$(CURDIR)/Kbuild' '$(CURDIR)/kernel' '$(BUILD)'
	$(MAKE) -C '$(KDIR)' M='$(abspath $(BUILD))' modules

include lib/libsmartio/build.mk
include utils/build.mk
include install.mk

demo:
	@scripts/install-deps demo
	@selftests/cluster/demo

cluster:
	@scripts/install-deps demo
	@$(CLUSTER) up

test:
	@scripts/install-deps test
	@selftests/run

# The time-out is for install.sh, in which emulated CPUs compile the modules.
test-all:
	@scripts/install-deps test-all
	@selftests/run --tier test-all --timeout 5400 --journal '$(BUILD)/selftests/journal'

bench:
	@scripts/install-deps bench
	@selftests/bench/bench --plot

lint:
	@scripts/install-deps lint
	@scripts/lint

clean:
	rm -rf '$(BUILD)'
