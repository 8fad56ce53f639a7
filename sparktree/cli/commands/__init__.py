"""There is one module for each command. Its function `run` takes an `engine.Run`."""
