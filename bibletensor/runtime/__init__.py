"""Devices, files, stored records, the cache, and the running of jobs."""
