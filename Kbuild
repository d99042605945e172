# SPDX-License-Identifier: GPL-2.0

subdir-ccflags-y += -I$(src)/kernel/include
subdir-ccflags-y += -include $(src)/kernel/include/smartio/compat.h

obj-m += kernel/ntb_map/ kernel/lender/ kernel/borrower/
