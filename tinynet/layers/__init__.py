"""The layers beyond those of `tinynet.backprop`, and a builder for plain networks."""
