"""What a market offers to the audit and to certification."""
