"""`Local`: the service's evaluator, in the caller's own process."""
