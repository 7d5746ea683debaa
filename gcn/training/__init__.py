"""How any network is trained: batches, the optimiser, stopping, checkpoints and the memory plan."""
