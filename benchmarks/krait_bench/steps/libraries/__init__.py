"""The libraries that are timed, each through its C API."""
