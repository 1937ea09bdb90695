"""Certificates of conduct: a certifier tests each seller's policy, and buyers shun the sellers that did not pass."""
