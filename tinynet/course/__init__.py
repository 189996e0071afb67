"""What goes with the tutorial: `demos` to run, and `exercises` to write and have graded."""
