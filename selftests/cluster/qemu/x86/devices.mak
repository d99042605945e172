# SPDX-License-Identifier: GPL-2.0-or-later
# Every device of the q35 machine stays; other boards only cost build time.
CONFIG_ISAPC=n
CONFIG_I440FX=n
CONFIG_MICROVM=n
CONFIG_NITRO_ENCLAVE=n
CONFIG_HYPERV=n
CONFIG_SEV=n
CONFIG_SGX=n
CONFIG_FDC_ISA=n
