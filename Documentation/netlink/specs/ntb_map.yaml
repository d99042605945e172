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

mcast-groups:
  list:
    -
      name: monitor
