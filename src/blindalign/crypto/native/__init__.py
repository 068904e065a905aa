"""Calls from kernels into native libraries: OpenSSL and, with the extra `fast`, ipp-crypto."""
