# SPDX-License-Identifier: GPL-2.0-or-later
system_ss.add(files(
  'amd-south-bridge.c',
  'cpu-freezer.c',
  'ntb-cable.c',
  'ntb-inbound.c',
  'ntb-intel.c',
  'ntb-link.c',
  'ntb-outbound.c',
  'ntb-switchtec.c',
  'ntb-window.c',
  'nvme-cached.c',
  'nvme-format-all.c',
  'nvme-unlisted.c',
  'routing-switch.c',
))
specific_ss.add(files('ntb-host.c'))
