"""What FV, BGV and CKKS share: parameters, objects, keys, slots and circuits."""
