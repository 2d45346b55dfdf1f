"""The paper's self-supervised graph neural networks, trained on sampled neighborhoods."""
