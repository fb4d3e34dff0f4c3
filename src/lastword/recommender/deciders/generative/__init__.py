"""Deciders that write an item's id token by token, and so pick from the whole catalog."""
