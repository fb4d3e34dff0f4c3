description: llamarec, always on vLLM
extends: llamarec
settings:
  llamarec: {backend: vllm}
