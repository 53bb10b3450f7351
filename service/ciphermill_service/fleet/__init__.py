"""The workers: which are alive, what each can run, and what has been timed on their hosts."""
