"""Takes a job's request and its inputs, and gives its results. It knows no ledger, store or HTTP.

The service's workers and `ciphermill.Local` both compute through it.
"""
