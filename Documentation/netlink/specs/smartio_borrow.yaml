# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: smartio-borrow
protocol: genetlink
uapi-header: linux/smartio_borrow.h

doc: |
  The PCI functions that peers offer to this node. A loan is one IOMMU group of
  the lender; a command that names any of its functions acts on all of them.

  Every command but device-get needs CAP_SYS_ADMIN. It is either refused at
  once, with an extack message, or acknowledged and carried out in the
  background. In that case the requesting socket later gets one result message,
  which has the request's sequence number.

definitions:
  -
    type: enum
    name: state
    entries:
      -
        name: available
        doc: Free to be borrowed.
      -
        name: borrowed
        doc: Held by this node.
      -
        name: busy
        doc: Held by another node, or kept back by its lender.
      -
        name: lost
        doc: The loan has ended, and the shadow device is not yet removed.
      -
        name: suspended
        doc: Held by this node, but fenced until its loan resumes.
  -
    type: enum
    name: interrupts
    entries:
      -
        name: direct
        doc: The device writes its MSIs across the NTB.
      -
        name: relayed
        doc: The lender takes each MSI and passes it on. The default for VFIO.
  -
    type: enum
    name: place
    entries:
      -
        name: none
        doc: The lease does not wait for the device.
      -
        name: queued
        doc: It waits, behind the leases with lower tickets.
      -
        name: firm
        doc: |
          The device is reserved for it, whoever comes. This fails with EBUSY
          unless the device is free and no lease is ahead.
      -
        name: aside
        doc: It waits, but holds up nobody, since the pool cannot meet it for now.

attribute-sets:
  -
    name: device
    attributes:
      -
        name: pad
        type: pad
      -
        name: node
        doc: The lender.
        type: string
        checks:
          max-len: 63
      -
        name: address
        doc: The PCI address on the lender, in full, such as 0000:01:00.0.
        type: string
        checks:
          max-len: 16
      -
        name: vendor-id
        type: u32
      -
        name: device-id
        type: u32
      -
        name: class
        doc: Base class, subclass and programming interface.
        type: u32
      -
        name: state
        type: u32
        enum: state
      -
        name: group
        doc: A number that the functions of one offer of one node have in common.
        type: u32
      -
        name: local-address
        doc: The PCI address of the shadow device, while there is one.
        type: string
        checks:
          max-len: 16
      -
        name: holder
        doc: |
          For a busy device, the node that has it. For a lost one, the driver
          that has not let go.
        type: string
      -
        name: driver
        doc: |
          The only driver that may bind to the named function. A name that no
          driver has, such as "none", leaves it unbound.
        type: string
        checks:
          max-len: 63
      -
        name: dma-window
        doc: The most bytes that the loan may have mapped for DMA at one time.
        type: u64
      -
        name: interrupts
        type: u32
        enum: interrupts
      -
        name: force
        doc: Cut the device off if its driver does not let go within 5 seconds.
        type: flag
      -
        name: since
        doc: When it was borrowed or became busy, in seconds since 1970.
        type: u64
      -
        name: serial
        doc: The function's serial number, as its lender gives it.
        type: string
      -
        name: persistent
        doc: |
          If the loan ends other than by a return, the lender reserves the
          device for this node.
        type: flag
      -
        name: undo
        doc: The return undoes a borrow, so an earlier reservation stays.
        type: flag
      -
        name: config-reads
        doc: The loan's config accesses that crossed the link.
        type: u64
      -
        name: config-writes
        type: u64
      -
        name: relayed-interrupts
        type: u64
      -
        name: reserved
        doc: An available device is reserved for this node.
        type: flag
      -
        name: shared
        doc: An NVMe drive that many nodes use at once, this node's own included.
        type: flag
      -
        name: disk
        doc: The path of a shared drive's block device, for each namespace.
        type: string
        multi-attr: true
      -
        name: read-only
        doc: Those block devices refuse writes.
        type: flag
      -
        name: queues
        doc: How many of a shared drive's I/O queues this node has.
        type: u32
        checks:
          min: 1
      -
        name: lease
        doc: The ticket of a lease, with which the loan ends.
        type: u64
      -
        name: place
        type: u32
        enum: place
      -
        name: turn
        doc: The ticket of this node's lease for which a busy device is free.
        type: u64
      -
        name: withheld
        doc: The device is quarantined, reserved, draining or lent persistently.
        type: flag
      -
        name: storage
        doc: A reset leaves data on the function.
        type: flag
      -
        name: erase
        doc: Its lender erases it between borrowers.
        type: flag
      -
        name: owner
        doc: |
          A user ID for the shadows' sysfs attribute smartio_owner, by which
          udev keeps their device nodes to that user.
        type: u32
      -
        name: unmounted
        doc: Nothing uses the lease's disks any more, so no helper need be run.
        type: flag
      -
        name: vfio
        doc: |
          The driver hands the device to user space. It gets all functions of
          the loan, and interrupts are relayed by default.
        type: flag
      -
        name: reconnect-timeout
        doc: |
          The seconds for which the loan waits for its link or its lender. A
          borrow that asks for more than the limit gets the limit.
        type: u32
      -
        name: reconnect-limit
        doc: The longest such time-out that its lender allows.
        type: u32
      -
        name: ntb
        doc: The PCI address of the local NTB that carries the loan.
        type: string
      -
        name: reason
        doc: A struct smartio_error, which says why the loan is suspended or lost.
        type: binary
      -
        name: control
        doc: The path of a shared drive's control device.
        type: string
      -
        name: capacity
        doc: The bytes of its disks when it was offered, or zero.
        type: u64
      -
        name: waiting
        doc: How many leases, of any node, wait for it.
        type: u32
      -
        name: draining
        doc: Its lender grants no new loan of it.
        type: flag
      -
        name: suspensions
        doc: Of this node's loans of it, since it came into view.
        type: u64
      -
        name: poll-queues
        doc: |
          A shared drive's queues without an interrupt. A borrow asks for them
          on top of its queues, and a list counts them among those.
        type: u32
  -
    name: result
    attributes:
      -
        name: error
        doc: Zero, or a positive errno.
        type: u32
      -
        name: reason
        doc: A struct smartio_error, which explains the error or is a warning.
        type: binary
      -
        name: local-address
        doc: |
          After a borrow, the PCI address of the named function's shadow, or
          the path of a shared drive's first disk.
        type: string
      -
        name: pad
        type: pad
      -
        name: lease
        doc: After lease-add, the ticket.
        type: u64

operations:
  list:
    -
      name: device-get
      doc: List the functions on offer and the lost ones, one message each.
      attribute-set: device
      dump:
        reply: &device-attrs
          attributes:
            - node
            - address
            - vendor-id
            - device-id
            - class
            - state
            - group
            - local-address
            - shared
            - disk
            - control
            - read-only
            - queues
            - holder
            - dma-window
            - interrupts
            - since
            - serial
            - persistent
            - config-reads
            - config-writes
            - relayed-interrupts
            - reserved
            - lease
            - turn
            - withheld
            - storage
            - erase
            - reconnect-timeout
            - reconnect-limit
            - ntb
            - reason
            - capacity
            - waiting
            - draining
            - suspensions
            - poll-queues
    -
      name: borrow
      doc: |
        Hot-add a peer's function. The result comes after the drivers that are
        already loaded have been probed.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [node, address, driver, dma-window, interrupts, persistent,
                       read-only, queues, lease, owner, vfio, reconnect-timeout,
                       poll-queues]
    -
      name: return
      doc: |
        Remove a shadow device, named by node and address or by local-address.
        The result comes when the lender can lend it again.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [node, address, local-address, force, undo]
    -
      name: result
      doc: The outcome of a command, sent to its requester alone.
      attribute-set: result
      event:
        attributes: [error, reason, local-address, lease]
    -
      name: device-change-ntf
      doc: A function came into view or changed its state.
      attribute-set: device
      event: *device-attrs
      mcgrp: monitor
    -
      name: device-del-ntf
      doc: A function went out of view.
      attribute-set: device
      event: *device-attrs
      mcgrp: monitor
    -
      name: lease-add
      doc: |
        Begin a lease, which ends when the requesting socket is closed. Its
        places are then dropped, "smartio-borrow unmount" is run on its loans,
        and those are returned, by force if need be. Its ticket comes after the
        one in the request, if there is one.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [lease]
    -
      name: lease-del
      doc: End a lease now. The result comes when its devices can be lent again.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [lease, unmounted]
    -
      name: lease-place
      doc: |
        Set a lease's place in a device's queue, on its lender. A place is lost
        with the offer or the link.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [node, address, lease, place]
    -
      name: persist
      doc: Make a live loan persistent or, without that flag, plain.
      attribute-set: device
      do:
        pre: smartio-borrow-nl-pre-doit
        request:
          attributes: [node, address, persistent]

mcast-groups:
  list:
    -
      name: monitor
