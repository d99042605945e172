# SPDX-License-Identifier: GPL-2.0

UTILS_PACKAGES := smartcols json-c
UTILS_CFLAGS = $(USER_CFLAGS) -I$(LIB_DIR) $(shell $(PKG_CONFIG) --cflags $(UTILS_PACKAGES))
UTILS_SOURCES := $(wildcard utils/*.c)
UTILS_OBJECTS := $(UTILS_SOURCES:%.c=$(BUILD)/obj/%.o)
UTILS_SHARED := $(addprefix $(BUILD)/obj/utils/,cli.o describe.o output.o)
UTILS := $(BUILD)/bin/smartio-lend $(BUILD)/bin/smartio-borrow

tools: $(UTILS)

$(UTILS_OBJECTS): $(BUILD)/obj/%.o: %.c utils/build.mk $(LIB_DIR)/build.mk Makefile
	@mkdir -p $(@D)
	@echo '  CC      $<'
	@$(CC) $(UTILS_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/bin/smartio-borrow: $(BUILD)/obj/utils/monitor.o

$(UTILS): $(BUILD)/bin/%: $(BUILD)/obj/utils/%.o $(UTILS_SHARED) $(BUILD)/lib/libsmartio.so
	@mkdir -p $(@D)
	@echo '  LD      $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN/../lib' -o $@ $(filter %.o,$^) \
		-L$(BUILD)/lib -lsmartio $(shell $(PKG_CONFIG) --libs $(UTILS_PACKAGES))

-include $(UTILS_OBJECTS:.o=.d)

tidy: $(UTILS_SOURCES:%=tidy/%)
tidy/utils/%.c:
	@$(CLANG_TIDY) $(@:tidy/%=%) -- $(UTILS_CFLAGS)
