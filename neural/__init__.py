"""Any network as an oracle or a source of hidden states; cells, training and checkpoints."""
