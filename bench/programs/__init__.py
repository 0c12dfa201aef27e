"""The measured Python programs. This folder is copied into the kernel, so it imports no other."""
