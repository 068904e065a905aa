"""The pieces of the `vole` oblivious PRF. docs/protocols.md describes how they fit."""
