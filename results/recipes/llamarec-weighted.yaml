description: llamarec with a set weight, so that its LLM always counts
extends: llamarec
settings:
  llamarec: {lm_weight: 1, weight_users: 10}
