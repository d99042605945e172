# SPDX-License-Identifier: GPL-2.0
#
# Build the kernel's pure files, as they are, into programs for user space.

KERNEL := ../../kernel
OUT := ../../build/unit
CLANG ?= clang

# The kernel is built with -funsigned-char too.
sanitize := -fsanitize=address,undefined -fno-sanitize-recover=all
flags := -std=gnu11 -O1 -gline-tables-only -Wall -Wextra -Werror -funsigned-char -MMD -MP \
	$(sanitize) -Ishim -I$(KERNEL) -I$(KERNEL)/include
# The depth of the stack varies with its address, and would make runs differ.
coverage := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth

programs := $(addprefix $(OUT)/,wire_fuzz filter_fuzz filter_test space_test)
filter := $(addprefix $(OUT)/,device.o lender/filter.o lender/filter_rules.o)

.PHONY: all
all: $(programs)

$(OUT)/wire_fuzz: $(OUT)/seeds.o $(OUT)/ntb_map/parse.o $(OUT)/borrower/description.o
$(OUT)/filter_fuzz: $(OUT)/seeds.o $(filter)
$(OUT)/filter_test: $(filter)
$(OUT)/space_test: $(OUT)/ntb_map/space.o

# Clang 14's ASan can crash when a PIE is loaded at a random address.
$(programs): %: %.o $(OUT)/shim/shim.o
	$(CLANG) -no-pie $(sanitize) $(if $(filter %_fuzz,$@),-fsanitize=fuzzer) -o $@ $^

$(OUT)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(flags) -c -o $@ $<

$(OUT)/%.o: $(KERNEL)/%.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(flags) $(coverage) -include shim/shim.h -c -o $@ $<

-include $(wildcard $(OUT)/*.d $(OUT)/*/*.d)
