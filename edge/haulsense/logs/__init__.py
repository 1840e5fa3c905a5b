"""CAN log readers and writer."""
