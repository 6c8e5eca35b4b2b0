"""The parts of `TorchModel`: the user's data, network and loss, none of which is ever changed."""
