"""The engines that run an EVM in this process."""
