# SPDX-License-Identifier: GPL-2.0
#
# Build the pure files of the kernel and the library, as they are, into test programs.

KERNEL := ../../kernel
LIBRARY := ../../lib/libsmartio
OUT := ../../build/unit
CLANG ?= clang

# The kernel is built with -funsigned-char too.
sanitize := -fsanitize=address,undefined -fno-sanitize-recover=all
flags := -std=gnu11 -O1 -gline-tables-only -Wall -Wextra -Werror -funsigned-char -MMD -MP \
	$(sanitize) -Ishim $(addprefix -I$(KERNEL)/,include ntb_map lender borrower) \
	-I$(KERNEL)/include/uapi -I$(LIBRARY)
# The depth of the stack varies with its address, and would make runs differ.
coverage := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth

programs := $(addprefix $(OUT)/,wire_fuzz filter_fuzz filter_test space_test loan_test reason_test)
filter := $(addprefix $(OUT)/,device.o lender/config/filter.o lender/config/filter_rules.o)

.PHONY: all
all: $(programs)

$(OUT)/wire_fuzz: $(OUT)/seeds.o $(OUT)/ntb_map/link/parse.o $(OUT)/borrower/loan/description.o
$(OUT)/wire_fuzz $(OUT)/reason_test: $(OUT)/ntb_map/error.o $(OUT)/core/reason.o
$(OUT)/filter_fuzz: $(OUT)/seeds.o $(filter)
$(OUT)/filter_test: $(filter)
$(OUT)/space_test: $(OUT)/ntb_map/window/space.o

# Clang 14's ASan can crash when a PIE is loaded at a random address.
$(programs): %: %.o $(OUT)/shim/shim.o
	$(CLANG) -no-pie $(sanitize) $(if $(filter %_fuzz,$@),-fsanitize=fuzzer) -o $@ $^

$(OUT)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(flags) -c -o $@ $<

$(OUT)/%.o: $(KERNEL)/%.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(flags) $(coverage) -include shim/shim.h '-DEXPORT_SYMBOL_NS_GPL(...)=' -c -o $@ $<

$(OUT)/%.o: $(LIBRARY)/%.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(flags) $(coverage) -c -o $@ $<

-include $(wildcard $(OUT)/*.d $(OUT)/*/*.d $(OUT)/*/*/*.d)
