"""Questions about a model other than its accuracy in replay."""
