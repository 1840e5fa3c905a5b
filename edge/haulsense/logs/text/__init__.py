"""Readers for text logs with one frame per line."""
