# SPDX-License-Identifier: GPL-2.0

# Distributions backport, so a version number says little. The headers are asked instead.
# kernel-has WORDS,HEADER,MACRO: define MACRO if the header has those words, in one declaration.
kernel-has = $(shell grep -qszP '\b$(subst $(space),\b[^;]*\b,$(1))\b' \
	$(srctree)/include/linux/$(2) && echo -D$(3))

ifeq ($(filter x86 arm64,$(SRCARCH)),)
$(error The modules work on x86-64 and arm64, and not on $(SRCARCH))
endif

subdir-ccflags-y += -I$(src)/kernel/include -I$(src)/kernel/arch/$(SRCARCH)
subdir-ccflags-y += -include $(src)/kernel/include/smartio/compat.h
subdir-ccflags-y += $(call kernel-has,iommu_paging_domain_alloc,iommu.h,HAVE_PAGING_DOMAIN_ALLOC)
subdir-ccflags-y += $(call kernel-has,BLK_FEAT_WRITE_CACHE,blkdev.h,HAVE_BLK_FEATURES)
subdir-ccflags-y += $(call kernel-has,disable_delayed_work,workqueue.h,HAVE_DISABLE_WORK)
subdir-ccflags-y += $(call kernel-has,EXPORT_SYMBOL_NS_GPL __stringify.ns,export.h,HAVE_BARE_NAMESPACE)
subdir-ccflags-y += $(call kernel-has,attach_dev..struct iommu_domain..old,iommu.h,HAVE_ATTACH_DEV_OLD)
subdir-ccflags-y += $(call kernel-has,BLK_MQ_F_SHOULD_MERGE,blk-mq.h,HAVE_SHOULD_MERGE)
subdir-ccflags-y += $(call kernel-has,blk_rq_map_sg.struct.request_queue,blk-mq.h,HAVE_MAP_SG_QUEUE)
subdir-ccflags-y += $(call kernel-has,rq_list_add_head,blk-mq.h,HAVE_RQ_LIST)
subdir-ccflags-y += $(call kernel-has,blk_mq_freeze_queue_nomemsave,blk-mq.h,HAVE_FREEZE_FLAGS)
subdir-ccflags-y += $(call kernel-has,queue_limits_commit_update_frozen,blkdev.h,HAVE_FREEZE_LAST)
subdir-ccflags-y += $(call kernel-has,DEV_FLAG_DMA_COHERENT,device.h,HAVE_DEV_DMA_COHERENT)
subdir-ccflags-y += $(call kernel-has,device_set_driver_override,device.h,HAVE_DEVICE_SET_DRIVER_OVERRIDE)
subdir-ccflags-y += $(call kernel-has,msi_teardown,msi.h,HAVE_MSI_TEARDOWN)
subdir-ccflags-y += $(call kernel-has,ntb_get_dma_dev,ntb.h,HAVE_NTB_GET_DMA_DEV)
subdir-ccflags-y += $(call kernel-has,pi_tuple_size,blkdev.h,HAVE_PI_TUPLE_SIZE)
subdir-ccflags-y += $(call kernel-has,pci_bus_find_emul_domain_nr,pci.h,HAVE_EMUL_DOMAIN_NR)

obj-m += kernel/ntb_map/ kernel/lender/ kernel/borrower/ kernel/nvme/
