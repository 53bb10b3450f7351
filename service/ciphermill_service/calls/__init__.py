"""A *call* brings a job's operands in its request, and takes the outputs away in its reply.

Nothing is promised until the reply, so a short call needs no stored operands and no synced commit.
"""
