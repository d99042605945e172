# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: smartio-lend
protocol: genetlink
uapi-header: linux/smartio_lend.h

doc: |
  The PCI functions that this node offers to its peers. An offer is one IOMMU
  group, or one card; a command that names any of its functions acts on all
  of them.

  Every command but offer-get needs CAP_SYS_ADMIN. It is either refused at once,
  with an extack message, or acknowledged and carried out in the background. In
  that case the requesting socket later gets one result message, which has the
  request's sequence number.

definitions:
  -
    type: enum
    name: state
    entries:
      -
        name: offered
        doc: Reset, and free to be borrowed.
      -
        name: lent
        doc: Held by a borrower.
      -
        name: shared
        doc: An NVMe drive that any number of borrowers may join.
      -
        name: reserved
        doc: Kept for a borrower whose persistent loan ended uncleanly.
      -
        name: quarantined
        doc: Did not come back from reset, or was not erased; the reason says how.
      -
        name: erasing
        doc: Being erased, other than at the end of a loan.
      -
        name: suspended
        doc: Lent, but fenced until its loan resumes; the reason says why.

attribute-sets:
  -
    name: offer
    attributes:
      -
        name: pad
        type: pad
      -
        name: address
        doc: A PCI address in full, such as 0000:01:00.0.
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
        doc: The IOMMU group, which the functions of one offer have in common.
        type: u32
      -
        name: borrower
        doc: A node that holds the function, or its reservation.
        type: string
        multi-attr: true
      -
        name: to
        doc: A node that may see and borrow it. Without any, all may.
        type: string
        multi-attr: true
        checks:
          max-len: 63
      -
        name: former-driver
        doc: |
          The driver to give the function back to. The kernel only keeps it
          for user space.
        type: string
        checks:
          max-len: 63
      -
        name: former-override
        doc: Likewise the driver_override to restore.
        type: string
        checks:
          max-len: 63
      -
        name: function
        doc: What to keep about one function of the group.
        type: nest
        nested-attributes: function
        multi-attr: true
      -
        name: force
        doc: |
          With offer-add, accept a function that cannot be reset. With
          offer-del, take it from its borrower or its reservation first.
        type: flag
      -
        name: dry-run
        doc: Only check. The functions may still have their own drivers.
        type: flag
      -
        name: vendor-config
        doc: Let the borrower use vendor-specific config space.
        type: flag
      -
        name: reason
        doc: Why the function is quarantined, as a struct smartio_error.
        type: binary
      -
        name: since
        doc: When it entered its state, in seconds since 1970.
        type: u64
      -
        name: serial
        doc: The function's serial number, as user space has read it.
        type: string
        checks:
          max-len: 63
      -
        name: reserved-for
        doc: |
          The node that has a persistent loan or a reservation. With offer-add,
          start out reserved for this node.
        type: string
        checks:
          max-len: 63
      -
        name: loans
        doc: Loans since it was offered. The counters below start then too.
        type: u64
      -
        name: resets
        type: u64
      -
        name: config-reads
        doc: Config accesses that borrowers have forwarded.
        type: u64
      -
        name: config-writes
        type: u64
      -
        name: relayed-interrupts
        type: u64
      -
        name: direct-path
        doc: A switch routes its DMA to the NTB, and no IOMMU sees it.
        type: flag
      -
        name: share
        doc: Have smartio_nvme manage the drive for many borrowers at once.
        type: flag
      -
        name: erase
        doc: |
          Erase the group's NVMe drives when they are offered and after each
          loan, but not while they are reserved. The kernel does not look at
          what they hold.
        type: flag
      -
        name: no-reset
        doc: It cannot be reset, and was offered by force.
        type: flag
      -
        name: had-disks
        doc: User space has found disks behind the function, whatever its class.
        type: flag
      -
        name: now
        doc: Cut the borrowers off, without asking them to return it first.
        type: flag
      -
        name: undo
        doc: The withdrawal undoes an offer-add, so a reserved drive keeps its data.
        type: flag
      -
        name: defer
        doc: |
          Check that the drives can be erased, and leave that to the command
          erase. Until then the offer is quarantined.
        type: flag
      -
        name: wait
        doc: Wait for an erasure that has begun, and begin none.
        type: flag
      -
        name: reconnect-timeout
        doc: The most seconds for which a loan waits for its link or its borrower.
        type: u32
      -
        name: suspended
        doc: The borrowers whose loans are suspended.
        type: string
        multi-attr: true
      -
        name: ntb
        doc: The PCI address of the NTB that carries it, for each loan to another node.
        type: string
        multi-attr: true
      -
        name: whole-card
        doc: Offer the IOMMU groups of all the functions in the slot as one.
        type: flag
      -
        name: bar-sizes
        doc: |
          Six u64, with the size that user space has given each BAR for the offer,
          or zero. The kernel only keeps them.
        type: binary
        checks:
          exact-len: 48
      -
        name: namespaces
        doc: Who sees which of a shared drive's, as up to 64 struct smartio_namespace_rule.
        type: binary
      -
        name: namespaces-ahead
        doc: Those rules may name namespaces that the drive does not have yet.
        type: flag
      -
        name: queues
        doc: How many a shared drive's borrower has, in the order of the borrowers.
        type: u32
        multi-attr: true
      -
        name: node
        doc: The one node that a command is about.
        type: string
        checks:
          max-len: 63
      -
        name: keep-out
        doc: That node may not join again until it is admitted.
        type: flag
      -
        name: kept-out
        doc: A node that may not join the shared drive until it is admitted.
        type: string
        multi-attr: true
      -
        name: capacity
        doc: The bytes of its disks, as user space has found them, or zero.
        type: u64
      -
        name: storage
        doc: A reset leaves data on the function.
        type: flag
      -
        name: suspensions
        doc: Of its loans, since it was offered.
        type: u64
      -
        name: draining
        doc: It takes no new loan.
        type: flag
      -
        name: withheld
        doc: It is quarantined, reserved, draining or lent persistently.
        type: flag
      -
        name: waiting
        doc: How many leases wait for it.
        type: u32
      -
        name: waiter
        doc: The node of each of the first 16 of those.
        type: string
        multi-attr: true
      -
        name: last-ticket
        doc: The highest that this lender has seen.
        type: u64
      -
        name: turn
        doc: It is free for this node's lease with that ticket, or with zero for any.
        type: u64
      -
        name: lease
        doc: |
          The ticket of a lease of this node, which ends with the requesting
          socket. In a list, the offer is at home for it; zero if it has ended.
        type: u64
      -
        name: place
        doc: One of those of the smartio-borrow family.
        type: u32
        checks:
          max: 3
      -
        name: owner
        doc: A user ID for the sysfs attribute smartio_owner.
        type: u32
  -
    name: function
    subset-of: offer
    attributes:
      -
        name: address
      -
        name: former-driver
      -
        name: former-override
      -
        name: serial
      -
        name: had-disks
      -
        name: bar-sizes
      -
        name: capacity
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
        name: health
        doc: After inspect, the 512 bytes of the SMART log.
        type: binary

operations:
  list:
    -
      name: offer-get
      doc: List the offered functions, one message each.
      attribute-set: offer
      dump:
        pre: smartio-lend-nl-offer-get-start
        reply: &offer-attrs
          attributes:
            - address
            - vendor-id
            - device-id
            - class
            - state
            - group
            - share
            - borrower
            - to
            - former-driver
            - former-override
            - vendor-config
            - reason
            - since
            - serial
            - reserved-for
            - loans
            - resets
            - config-reads
            - config-writes
            - relayed-interrupts
            - erase
            - direct-path
            - no-reset
            - had-disks
            - reconnect-timeout
            - suspended
            - ntb
            - bar-sizes
            - namespaces
            - queues
            - kept-out
            - capacity
            - storage
            - suspensions
            - draining
            - withheld
            - waiting
            - waiter
            - last-ticket
            - turn
            - lease
    -
      name: offer-add
      doc: |
        Reset a function's IOMMU group and offer it. Each of the group's
        functions, bridges aside, must be bound to the smartio_lender driver.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, to, function, force, dry-run, vendor-config, share,
                       reconnect-timeout, whole-card, namespaces, namespaces-ahead,
                       reserved-for, direct-path, erase, defer, draining]
    -
      name: offer-del
      doc: |
        Withdraw an offer, after asking its borrowers to return it. Its
        functions stay bound to smartio_lender.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, force, now, undo]
    -
      name: reclaim
      doc: |
        Take an offer from its borrower, its reservation or its quarantine,
        and offer it again, reset. A shared drive loses all its borrowers,
        or only the node that is named.
        They are first asked to return it.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, now, node, keep-out]
    -
      name: result
      doc: The outcome of a command, sent to its requester alone.
      attribute-set: result
      event:
        attributes: [error, reason, health]
    -
      name: offer-change-ntf
      doc: A function was offered or changed its state.
      attribute-set: offer
      event: *offer-attrs
      mcgrp: monitor
    -
      name: offer-del-ntf
      doc: A function was withdrawn.
      attribute-set: offer
      event: *offer-attrs
      mcgrp: monitor
    -
      name: erase
      doc: Begin to erase a quarantined offer whose erasure is due.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, wait]
    -
      name: admit
      doc: Let a node that is kept out of a shared drive join it again.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, node]
    -
      name: drain
      doc: |
        Have an offer take no new loans or, without that flag, take them again.
        With no address this is for all offers, later ones too.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, draining]
    -
      name: inspect
      doc: Read an idle NVMe drive's SMART log.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address]
    -
      name: home-place
      doc: Set the place of this node's own lease in an offer's queue.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, lease, place]
    -
      name: home-take
      doc: |
        Let go of a free offer's hardware, so that this node's own lease can
        have it with its ordinary drivers. If the socket is closed before
        home-return, "smartio-config tidy" is run.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, lease, owner]
    -
      name: home-return
      doc: |
        Take it again, once it is bound to smartio_lender, and begin to clean it.
        If that fails, the offer ends. With force it counts as reclaimed.
      attribute-set: offer
      do:
        pre: smartio-lend-nl-pre-doit
        request:
          attributes: [address, force]

mcast-groups:
  list:
    -
      name: monitor
