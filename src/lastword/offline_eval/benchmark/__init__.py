"""The table of "Augment or Not?" (arXiv 2505.23053), measured anew."""
