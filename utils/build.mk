# SPDX-License-Identifier: GPL-2.0

UTILS_PACKAGES := smartcols json-c
# What one tool needs besides
PACKAGES_libvirt := libxml-2.0
UTILS_CFLAGS = $(USER_CFLAGS) -Iutils -I$(LIB_DIR)/include \
	$(shell $(PKG_CONFIG) --cflags $(UTILS_PACKAGES) $(PACKAGES_libvirt) | \
		sed 's/-I\([^ ]*libxml\)/-isystem \1/g')
UTILS_SOURCES := $(wildcard utils/*/*.c)
UTILS_OBJECTS := $(UTILS_SOURCES:%.c=$(BUILD)/obj/%.o)
UTILS := $(patsubst %.c,$(BUILD)/bin/%,$(notdir $(wildcard utils/*/smartio-*.c)))

# The objects of smartio-$(1), which are those of its folder and the common ones
utils_objects = $(filter $(BUILD)/obj/utils/$(1)/% $(BUILD)/obj/utils/common/%,$(UTILS_OBJECTS))

tools: $(UTILS)

$(UTILS_OBJECTS): $(BUILD)/obj/%.o: %.c utils/build.mk $(LIB_DIR)/build.mk Makefile
	@mkdir -p $(@D)
	@echo '  CC      $<'
	@$(CC) $(UTILS_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(UTILS): $(BUILD)/bin/smartio-%: $(UTILS_OBJECTS) $(BUILD)/lib/libsmartio.so
	@mkdir -p $(@D)
	@echo '  LD      $@'
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN/../lib' -o $@ $(call utils_objects,$*) \
		-L$(BUILD)/lib -lsmartio $(shell $(PKG_CONFIG) --libs $(UTILS_PACKAGES) $(PACKAGES_$*))

-include $(UTILS_OBJECTS:.o=.d)

tidy: $(UTILS_SOURCES:%=tidy/%)
tidy/utils/%.c:
	@$(CLANG_TIDY) $(@:tidy/%=%) -- $(UTILS_CFLAGS)
