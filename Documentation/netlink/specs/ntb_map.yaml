# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: ntb-map
protocol: genetlink
uapi-header: linux/ntb_map.h

doc: The links between this node and its peers.

definitions:
  -
    type: const
    name: name-max
    doc: The longest node name, in bytes.
    value: 63
  -
    type: enum
    name: link-state
    entries:
      -
        name: down
        doc: The NTB has no link.
      -
        name: connecting
        doc: The NTB has a link, and the peer has not answered the handshake.
      -
        name: up
        doc: Devices can be lent and borrowed.
      -
        name: refused
        doc: The peer answered and cannot be used; the reason says why.
  -
    type: enum
    name: outcome
    entries:
      -
        name: untried
        doc: A step that it needs has failed.
      -
        name: passed
      -
        name: failed
      -
        name: no-window
        doc: The target has no window for interrupts.
      -
        name: unremapped
        doc: The target does not remap interrupts, and keeps that window closed.

attribute-sets:
  -
    name: link
    attributes:
      -
        name: pad
        type: pad
      -
        name: ntb
        doc: The PCI address of the local NTB.
        type: string
      -
        name: state
        type: u32
        enum: link-state
      -
        name: node
        doc: The peer's name; absent until a first handshake.
        type: string
      -
        name: reason
        doc: Why the link is not up, as a struct smartio_error, when that is known.
        type: binary
      -
        name: version
        doc: The wire protocol version that the peer last said it speaks, or zero.
        type: u32
      -
        name: window-size
        doc: The bytes of this node's inbound window.
        type: u64
      -
        name: window-used
        doc: Of those, the bytes taken by control pages, BARs and DMA slices.
        type: u64
      -
        name: messages-sent
        doc: Control messages other than heartbeats, config accesses included.
        type: u64
      -
        name: messages-received
        type: u64
      -
        name: heartbeats-sent
        type: u64
      -
        name: heartbeats-received
        type: u64
      -
        name: connections
        doc: How often the link has come up.
        type: u64
  -
    name: node
    attributes:
      -
        name: name
        doc: The name under which peers know this node.
        type: string
      -
        name: version
        doc: The wire protocol version that this node speaks.
        type: u32
  -
    name: trial
    attributes:
      -
        name: ntb
        doc: The PCI address of the local NTB.
        type: string
      -
        name: inbound
        doc: The peer is the tester, and this node the target.
        type: flag
  -
    name: result
    attributes:
      -
        name: error
        doc: Zero, or a positive errno.
        type: u32
      -
        name: reason
        doc: A struct smartio_error, which explains the error.
        type: binary
      -
        name: doorbells
        type: uint
        enum: outcome
      -
        name: reads
        type: uint
        enum: outcome
      -
        name: writes
        type: uint
        enum: outcome
      -
        name: ordering
        type: uint
        enum: outcome
      -
        name: interrupts
        type: uint
        enum: outcome
      -
        name: window-size
        doc: The bytes of the target's window that the tester reaches.
        type: uint
      -
        name: read-ns
        doc: The median round trip of a read. Like the next three, zero if unmeasured.
        type: uint
      -
        name: question-ns
        doc: The same of a question that a doorbell announces.
        type: uint
      -
        name: read-rate
        doc: In bytes a second, by one CPU.
        type: uint
      -
        name: write-rate
        type: uint
      -
        name: root-id
        doc: The vendor's ID << 16 | the device's, of the tester's root complex.
        type: uint
      -
        name: kernel
        doc: The tester's major version << 16 | its minor << 8.
        type: uint

operations:
  list:
    -
      name: node-get
      doc: Describe this node.
      attribute-set: node
      do:
        reply:
          attributes: [name, version]
    -
      name: link-get
      doc: List the links.
      attribute-set: link
      dump:
        reply: &link-attrs
          attributes:
            - ntb
            - state
            - node
            - reason
            - version
            - window-size
            - window-used
            - messages-sent
            - messages-received
            - heartbeats-sent
            - heartbeats-received
            - connections
    -
      name: link-change-ntf
      doc: A link appeared or changed its state.
      attribute-set: link
      event: *link-attrs
      mcgrp: monitor
    -
      name: link-del-ntf
      doc: A link's NTB is gone.
      attribute-set: link
      event: *link-attrs
      mcgrp: monitor
    -
      name: trial
      doc: |
        Test a link in one direction, with pages and a vector that serve nothing
        else. It needs CAP_SYS_ADMIN, and its result comes within half a minute.
      attribute-set: trial
      do:
        request:
          attributes: [ntb, inbound]
    -
      name: result
      doc: The outcome of a trial, sent to its requester alone.
      attribute-set: result
      event:
        attributes:
          - error
          - reason
          - doorbells
          - reads
          - writes
          - ordering
          - interrupts
          - window-size
          - read-ns
          - question-ns
          - read-rate
          - write-rate
          - root-id
          - kernel

mcast-groups:
  list:
    -
      name: monitor
