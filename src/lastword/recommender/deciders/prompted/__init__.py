"""Deciders that write a prompt of titles for a pretrained language model."""
