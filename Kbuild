# SPDX-License-Identifier: GPL-2.0

# kernel-has SYMBOL,HEADER,MACRO: define MACRO if the kernel's header has SYMBOL
kernel-has = $(shell grep -qsw $(1) $(srctree)/include/linux/$(2) && echo -D$(3))

ifeq ($(filter x86 arm64,$(SRCARCH)),)
$(error The modules work on x86-64 and arm64, and not on $(SRCARCH))
endif

subdir-ccflags-y += -I$(src)/kernel/include -I$(src)/kernel/arch/$(SRCARCH)
subdir-ccflags-y += -include $(src)/kernel/include/smartio/compat.h
subdir-ccflags-y += $(call kernel-has,DEV_FLAG_DMA_COHERENT,device.h,HAVE_DEV_DMA_COHERENT)
subdir-ccflags-y += $(call kernel-has,device_set_driver_override,device.h,HAVE_DEVICE_SET_DRIVER_OVERRIDE)
subdir-ccflags-y += $(call kernel-has,msi_teardown,msi.h,HAVE_MSI_TEARDOWN)
subdir-ccflags-y += $(call kernel-has,ntb_get_dma_dev,ntb.h,HAVE_NTB_GET_DMA_DEV)
subdir-ccflags-y += $(call kernel-has,pi_tuple_size,blkdev.h,HAVE_PI_TUPLE_SIZE)
subdir-ccflags-y += $(call kernel-has,pci_bus_find_emul_domain_nr,pci.h,HAVE_EMUL_DOMAIN_NR)

obj-m += kernel/ntb_map/ kernel/lender/ kernel/borrower/ kernel/nvme/
