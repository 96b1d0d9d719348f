"""The same study in PyTorch, sharing no code with jaxdmon."""
