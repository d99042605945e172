# SPDX-License-Identifier: GPL-2.0
"""One TCP connection, whose data is echoed and compared.

usage: tcp_load.py            echo
       tcp_load.py ADDRESS    send, and print a line for each round
"""

import os
import socket
import sys

PORT, SIZE = 7007, 32 << 10

if len(sys.argv) == 1:
    connection = socket.create_server(("", PORT)).accept()[0]
    os.nice(19)
    while data := connection.recv(SIZE):
        connection.sendall(data)
else:
    connection = socket.create_connection((sys.argv[1], PORT))
    os.nice(19)
    while True:
        data = os.urandom(SIZE)
        connection.sendall(data)
        assert connection.recv(SIZE, socket.MSG_WAITALL) == data, "wrong data"
        print("verified", flush=True)
