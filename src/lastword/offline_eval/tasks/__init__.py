"""Scores the assistant: its conversations, ratings, explanations and blurbs."""
