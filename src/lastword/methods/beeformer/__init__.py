"""Text vectors that are tuned on who chose what."""

METHODS = {"beeformer": "retriever:BeeFormer"}
