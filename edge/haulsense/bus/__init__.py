"""Frame I/O on a live bus: ports, kernel filters, timestamps and the transmit allow-list."""
