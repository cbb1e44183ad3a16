from explorer.execution.devices.cpu import Cpu


class Doubling(Cpu):
    """A faulty device, so that a test can tell that it was the one that ran."""

    name = "doubling"

    def __init__(self):
        super().__init__()
        self.adapter = "a CPU that doubles its results"

    def download(self, tensor):
        return tensor.numpy() * 2
