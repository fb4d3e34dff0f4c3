description: tallrec with CoLLM's soft tokens
extends: tallrec
settings:
  tallrec: {collm: true}
