"""One module for each suite that `options.Suite` names."""
