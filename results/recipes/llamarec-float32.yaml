description: llamarec in 32 bits, as vLLM runs on a CPU
extends: llamarec
settings:
  llamarec: {precision: float32}
