"""The browser peers: their programs, and the installer of their pinned releases."""
