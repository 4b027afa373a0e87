"""A file for each family of instruction sets, which declares its registers and its operations."""
