description: llamarec in float32, with a set weight so that its LLM always counts
extends: llamarec
settings:
  llamarec: {precision: float32, lm_weight: 1, weight_users: 10}
