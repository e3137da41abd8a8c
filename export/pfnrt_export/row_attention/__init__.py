"""The network of TabPFN v1, and of the bundled models."""
