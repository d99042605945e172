# SPDX-License-Identifier: GPL-2.0

UTILS_PACKAGES := smartcols json-c
UTILS_CFLAGS = $(USER_CFLAGS) -I$(LIB_DIR) $(shell $(PKG_CONFIG) --cflags $(UTILS_PACKAGES))
UTILS_SOURCES := $(wildcard utils/*.c)
UTILS_OBJECTS := $(UTILS_SOURCES:%.c=$(BUILD)/obj/%.o)
UTILS_SHARED := $(BUILD)/obj/utils/shared.a
UTILS := $(patsubst utils/%.c,$(BUILD)/bin/%,$(wildcard utils/smartio-*.c))

tools: $(UTILS)

$(UTILS_OBJECTS): $(BUILD)/obj/%.o: %.c utils/build.mk $(LIB_DIR)/build.mk Makefile
	@mkdir -p $(@D)
	@echo '  CC      $<'
	@$(CC) $(UTILS_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(UTILS_SHARED): $(filter-out $(BUILD)/obj/utils/smartio-%,$(UTILS_OBJECTS))
	@rm -f $@
	@$(AR) rcs $@ $^

$(UTILS): $(BUILD)/bin/%: $(BUILD)/obj/utils/%.o $(UTILS_SHARED) $(BUILD)/lib/libsmartio.so
	@mkdir -p $(@D)
	@echo '  LD      $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN/../lib' -o $@ $(filter %.o %.a,$^) \
		-L$(BUILD)/lib -lsmartio $(shell $(PKG_CONFIG) --libs $(UTILS_PACKAGES))

-include $(UTILS_OBJECTS:.o=.d)

tidy: $(UTILS_SOURCES:%=tidy/%)
tidy/utils/%.c:
	@$(CLANG_TIDY) $(@:tidy/%=%) -- $(UTILS_CFLAGS)
