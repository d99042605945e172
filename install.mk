# SPDX-License-Identifier: GPL-2.0
#
# Installation and packages: see Documentation/admin/install.rst.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
# DKMS looks nowhere else.
DKMSDIR := /usr/src/smartio-$(VERSION)

ifneq ($(filter /usr /usr/local,$(PREFIX:/=)),)
SYSCONFDIR ?= /etc
else
# The system looks into no other prefix, so nothing is put outside it.
SYSCONFDIR ?= $(PREFIX)/etc
INSTALL_LDFLAGS = -Wl,-rpath,'$(LIBDIR)'
endif
INITRAMFSDIR ?= $(if $(filter /usr,$(PREFIX:/=)),$(DATADIR),$(SYSCONFDIR))/initramfs-tools
# dracut looks nowhere else either.
DRACUTDIR ?= $(if $(INSTALL_LDFLAGS),$(PREFIX),/usr)/lib/dracut/modules.d/90smartio

.PHONY: install uninstall install-modules uninstall-modules deb rpm

FILL := sed $(foreach name,BINDIR LIBDIR INCLUDEDIR DATADIR UDEVDIR VERSION,-e 's|@$(name)@|$($(name))|g')
INSTALL_TOOLS := $(UTILS:$(BUILD)/bin/%=$(BUILD)/install/%)
MAN_PAGES := $(wildcard utils/man/* $(LIB_DIR)/*.3 scripts/dkms/*.8)
EARLY_CLAIM := utils/initramfs/scripts/init-top/smartio.in
CONFIG_FILE = $(DESTDIR)$(SYSCONFDIR)/smartio/smartio.conf

# The tools in $(BUILD)/bin look for the library beside them.  These do not, and
# are linked each time since PREFIX may have changed.
.PHONY: $(INSTALL_TOOLS)
$(INSTALL_TOOLS): $(BUILD)/install/smartio-%: $(BUILD)/bin/smartio-%
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $(INSTALL_LDFLAGS) -o $@ $(call utils_objects,$*) \
		-L$(BUILD)/lib -lsmartio \
		$(shell $(PKG_CONFIG) --libs $(UTILS_PACKAGES) $(PACKAGES_$*))

# each ACTION,MODE,FOLDER,FILES
each = $(foreach file,$(4),$(call $(1),$(2),$(file),$(DESTDIR)$(3)/$(notdir $(file:.in=))))

# The one list of files, so that uninstall cannot miss any.
define installed_files
$(call each,$(1),755,$(BINDIR),$(INSTALL_TOOLS))
$(call each,$(1),755,$(SBINDIR),scripts/dkms/smartio-build-ntb.in utils/fence/fence_smartio.in)
$(call each,$(1),644,$(LIBDIR),$(BUILD)/lib/$(LIB_SONAME))
$(call each,$(1),644,$(LIBDIR)/pkgconfig,$(LIB_DIR)/libsmartio.pc.in)
$(call each,$(1),644,$(INCLUDEDIR),$(LIB_HEADERS))
$(foreach n,3 5 8,$(call each,$(1),644,$(MANDIR)/man$(n),$(filter %.$(n),$(MAN_PAGES))))
$(call each,$(1),644,$(DATADIR)/bash-completion/completions,$(wildcard utils/completion/*))
$(call each,$(1),644,$(DATADIR)/smartio-slurm,utils/slurm/slurm.conf.in)
$(call each,$(1),644,$(UNITDIR),$(wildcard utils/systemd/*.in))
$(call each,$(1),644,$(UDEVDIR),$(wildcard utils/udev/*.rules.in))
$(call each,$(1),755,$(DATADIR)/smartio,utils/initramfs/early-config.in)
$(call each,$(1),755,$(INITRAMFSDIR)/hooks,utils/initramfs/hooks/smartio.in)
$(call each,$(1),755,$(INITRAMFSDIR)/scripts/init-top,$(EARLY_CLAIM))
$(call each,$(1),755,$(DRACUTDIR),$(addprefix utils/initramfs/,module-setup.sh.in hook.sh))
$(call $(1),755,$(EARLY_CLAIM),$(DESTDIR)$(DRACUTDIR)/claim)
$(call $(1),755,utils/libvirt/hook.in,$(DESTDIR)$(SYSCONFDIR)/libvirt/hooks/qemu.d/smartio)
$(call each,$(1),644,$(DATADIR)/smartio,utils/prometheus/alerts.yml)
$(call each,$(1),644,$(DATADIR)/smartio/ntb,$(addprefix scripts/dkms/,kernel.sh ntb/Kbuild ntb/dkms.conf))
$(call each,$(1),644,$(DATADIR)/smartio/ntb,kernel/arch/arm64/switchtec_io.h)
$(call each,$(1),755,$(DATADIR)/smartio/ntb,$(addprefix scripts/dkms/ntb/,unpack keep-symbols))
endef

# put MODE,FILE,TARGET and drop MODE,FILE,TARGET.  The empty line ends the command.
define put
@echo '  INSTALL $(3)'; $(if $(filter %.in,$(2)), \
	text=$$($(FILL) $(2)) && printf '%s\n' "$$text" | install -D -m $(1) /dev/stdin, \
	install -D -m $(1) $(2)) '$(3)'

endef
define drop
@rm -f '$(3)'

endef

# Only for the running system, which a DESTDIR or a user's own prefix is not.
refresh = $(if $(DESTDIR)$(INSTALL_LDFLAGS),,@/sbin/ldconfig; \
	[ ! -d /run/systemd/system ] || systemctl daemon-reload)

install: tools $(INSTALL_TOOLS)
	$(call installed_files,put)
	@ln -sf $(LIB_SONAME) '$(DESTDIR)$(LIBDIR)/libsmartio.so'
	$(if $(wildcard utils/config/smartio.conf), \
		@[ -e '$(CONFIG_FILE)' ] || [ -L '$(CONFIG_FILE)' ] || \
		install -v -D -m 644 utils/config/smartio.conf '$(CONFIG_FILE)')
	$(refresh)

# The configuration stays, unless it is still the example.
uninstall:
	$(call installed_files,drop)
	@rm -f '$(DESTDIR)$(LIBDIR)/libsmartio.so'
	@! cmp -s utils/config/smartio.conf '$(CONFIG_FILE)' || rm '$(CONFIG_FILE)'
	@rmdir '$(DESTDIR)$(DATADIR)/smartio/ntb' '$(DESTDIR)$(DATADIR)/smartio' \
		'$(DESTDIR)$(DRACUTDIR)' \
		'$(DESTDIR)$(DATADIR)/smartio-slurm' '$(DESTDIR)$(SYSCONFDIR)/smartio' 2>/dev/null || :
	$(refresh)

install-modules: uninstall-modules
	$(call each,put,644,$(DKMSDIR),Kbuild scripts/dkms/kernel.sh scripts/dkms/dkms.conf.in)
	@find kernel -name Kbuild -o -name '*.[ch]' ! -name '*.mod.c' | \
		xargs -I FILE install -D -m 644 FILE '$(DESTDIR)$(DKMSDIR)/FILE'
	$(if $(DESTDIR),,@scripts/dkms/register add $(VERSION))

uninstall-modules:
	$(if $(DESTDIR),,@scripts/dkms/register remove)
	@rm -rf '$(DESTDIR)$(DKMSDIR)'

deb:
	@scripts/install-deps deb
	@scripts/build-deb '$(BUILD)/deb' $(VERSION) $(DEB_ARCH)

rpm:
	@scripts/build-rpm '$(BUILD)/rpm' $(VERSION)
