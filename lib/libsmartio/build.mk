# SPDX-License-Identifier: LGPL-2.1-or-later

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
USER_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes \
	-D_GNU_SOURCE -DSMARTIO_VERSION='"$(VERSION)"'

LIB_DIR := lib/libsmartio
LIB_PACKAGES := libnl-genl-3.0 libkmod mount blkid devmapper libudev inih json-c
LIB_CFLAGS = $(USER_CFLAGS) -I$(LIB_DIR) -I$(LIB_DIR)/include -Ikernel/include/uapi \
	$(shell $(PKG_CONFIG) --cflags $(LIB_PACKAGES))
LIB_ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
LIB_SOURCES := $(wildcard $(LIB_DIR)/*/*.c $(LIB_DIR)/arch/$(LIB_ARCH)/*.c)
LIB_HEADERS := $(wildcard $(LIB_DIR)/include/*.h)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
LIB_SONAME := libsmartio.so.1

.PHONY: tools
tools: $(BUILD)/lib/libsmartio.so $(BUILD)/lib/pkgconfig/libsmartio.pc \
	$(patsubst $(LIB_DIR)/%,$(BUILD)/%,$(LIB_HEADERS))

$(LIB_OBJECTS): $(BUILD)/obj/%.o: %.c $(LIB_DIR)/build.mk Makefile
	@mkdir -p $(@D)
	@echo '  CC      $<'
	@$(CC) $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -MMD -MP -c -o $@ $<

$(BUILD)/lib/$(LIB_SONAME): $(LIB_OBJECTS) $(LIB_DIR)/libsmartio.sym
	@mkdir -p $(@D)
	@echo '  LD      $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(LIB_SONAME) \
		-Wl,--version-script,$(LIB_DIR)/libsmartio.sym,--no-undefined-version \
		-o $@ $(LIB_OBJECTS) -pthread $(shell $(PKG_CONFIG) --libs $(LIB_PACKAGES))

$(BUILD)/lib/libsmartio.so: $(BUILD)/lib/$(LIB_SONAME)
	@ln -sf $(LIB_SONAME) $@

$(BUILD)/include/%.h: $(LIB_DIR)/include/%.h
	@install -D -m 644 $< $@

$(BUILD)/lib/pkgconfig/libsmartio.pc: $(LIB_DIR)/libsmartio.pc.in Makefile
	@mkdir -p $(@D)
	@sed -e 's|@LIBDIR@|$${pcfiledir}/..|' -e 's|@INCLUDEDIR@|$${pcfiledir}/../../include|' \
		-e 's|@VERSION@|$(VERSION)|' $< >$@

-include $(LIB_OBJECTS:.o=.d)

# One file a run: clang-tidy 14 misjudges va_list in every file after the first.
CLANG_TIDY ?= clang-tidy --quiet
.PHONY: tidy
tidy: $(addprefix tidy/,$(sort $(LIB_SOURCES) $(wildcard $(LIB_DIR)/arch/*/*.c)))
tidy/$(LIB_DIR)/%.c:
	@$(CLANG_TIDY) $(@:tidy/%=%) -- $(LIB_CFLAGS)
