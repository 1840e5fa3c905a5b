"""The J1939 protocol: identifiers, signal layouts, transport, decoding and the node. Performs no I/O."""
